# Ports are a keyed list, into which the API server writes defaults before admission and node ports after it.
git:
  apiVersion: v1
  kind: Service
  metadata: {name: wiki}
  spec:
    type: NodePort
    selector: {app: wiki}
    ports: [&http {name: http, port: 80, targetPort: 8000}, &metrics {name: metrics, port: 9100}]
context:
  - apiVersion: flagger.app/v1beta1
    kind: Canary
    metadata: {name: wiki}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: wiki}
      service: {port: 80, targetPort: 3000}
      analysis: {interval: 30s, threshold: 3, iterations: 2}
controller: {like: flagger, markers: false}
anchors:
  - &one-port {/spec/ports/0/targetPort: 3000, /spec/ports/1: $absent}

scenarios:
  node-port-is-no-change-of-git:
    steps:
      - deploy
      - reconcile
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: *one-port}
      - {git: {spec: {ports: [*http, {<<: *metrics, port: 9200}]}}, expect: {/spec/ports/1/port: 9200}}

  node-port-given-to-the-controllers-port:
    steps:
      - apply: {Canary/wiki: {spec: {service: {port: 8080, portName: web}}}}
      - deploy
      - reconcile
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: *one-port}

  type-changes-beside-kept-ports:
    steps:
      - deploy
      - reconcile
      - {git: {spec: {type: ClusterIP}}, expect: {<<: *one-port, /spec/ports/0/nodePort: $absent}}
      - {deploy: ~, quiet: true, expect: *one-port}
      - {git: {spec: {type: NodePort}}, expect: {<<: *one-port, /spec/ports/0/nodePort: $present}}
      - {deploy: ~, quiet: true, expect: *one-port}

  git-adds-the-controllers-port-to-its-own:
    about: The result looks like a revert that was merged into the stored list, but the write declares it all.
    deployers: [flux, kubectl, kapp]
    with: {spec: {type: ClusterIP}}
    steps:
      - apply: {Canary/wiki: {spec: {service: {port: 8080, portName: web}}}}
      - deploy
      - reconcile
      - {deploy: ~, quiet: true, expect: *one-port}
      - git: {spec: {ports: [*http, *metrics, {name: web, port: 8080, targetPort: 3000}]}}
        expect: {/spec/ports/2: $present}

  controller-replaces-a-default:
    about: A patch does not put the default back. Helm records no manifest, so there one revert gets through.
    with: {spec: {ports: [{name: http, port: 80}, *metrics]}}
    steps:
      - deploy
      - reconcile
      - {deploy: ~, only: [helm]}
      - {reconcile: ~, only: [helm]}
      - {deploy: ~, times: 2, quiet: true, drift: false, expect: *one-port}
