policy: all-presets
git:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: front}
  spec: &workload
    selector: {matchLabels: {app: front}}
    template: &template
      metadata: {labels: {app: front}}
      spec: &pod
        initContainers: [&init {name: migrate, image: "example.org/migrate:1"}]
        containers: [&web {name: web, image: "nginx:1.27", resources: {limits: {memory: 64Mi}}}]
deployers: [argocd-ssa]
anchors:
  - &strict
    presets: [{name: image-guard, action: deny}]
    rules:
      - name: memory-limit
        resources: [deployments.apps]
        keep: ["spec.template.spec.containers[name].resources.limits.memory"]
        "on": removal
        action: deny
      - {name: priority, resources: [deployments.apps], keep: [spec.template.spec.priorityClassName], "on": removal}
  - &other-web {<<: *web, image: "example.org/billing:1.27"}
  - &other-init {<<: *init, image: "example.org/seed:1"}
  - &move {spec: {template: {spec: {containers: [*other-web]}}}}
  - &move-init {spec: {template: {spec: {initContainers: [*other-init]}}}}
  - &unmoved {/spec/template/spec/containers/0/image: "nginx:1.27"}
  - &moved {/spec/template/spec/containers/0/image: "example.org/billing:1.27"}
  - &web-warning ["containers[name=web].image", from docker.io/library/nginx to example.org/billing]
  - &init-warning ["initContainers[name=migrate].image", from example.org/migrate to example.org/seed]
  - &both-warn [deploy, {git: *move, warning: *web-warning, expect: *moved}, {git: *move-init, warning: *init-warning}]
  - &once {<<: *template, spec: {<<: *pod, restartPolicy: Never}}

scenarios:
  tags-and-digests-pass:
    policy: *strict
    fight: false
    steps:
      - deploy
      - {git: {spec: {template: {spec: {containers: [{<<: *web, image: "docker.io/library/nginx:1.28"}]}}}}, warning: false}
      - git: {spec: {template: {spec: {containers: [{<<: *web, image: "nginx@sha256:ab"}]}}}}
        warning: false
        expect: {/spec/template/spec/containers/0/image: "nginx@sha256:ab"}
      - git: {spec: {template: {spec: {initContainers: null, containers: [{<<: *other-web, name: billing}]}}}}
        expect: {<<: *moved, /spec/template/spec/initContainers: $absent}

  # A warning changes nothing, so these have nothing to lose without the webhook.
  deployment: {fight: false, deployers: [argocd, kapp, helm], steps: *both-warn}
  stateful-set: {fight: false, with: {kind: StatefulSet}, steps: *both-warn}
  daemon-set: {fight: false, with: {kind: DaemonSet}, steps: *both-warn}
  replica-set: {fight: false, with: {kind: ReplicaSet}, steps: *both-warn}
  rollout: {fight: false, with: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}, steps: *both-warn}
  replication-controller:
    fight: false
    with: {apiVersion: v1, kind: ReplicationController, spec: {selector: null}}
    steps: *both-warn
  cron-job:
    fight: false
    git:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: front}
      spec: {schedule: "@daily", jobTemplate: {spec: {template: *once}}}
    steps:
      - deploy
      - {git: {spec: {jobTemplate: *move}}, warning: *web-warning}
      - {git: {spec: {jobTemplate: *move-init}}, warning: *init-warning}
  pod:
    fight: false
    git: {apiVersion: v1, kind: Pod, metadata: {name: front}, spec: {<<: *pod, automountServiceAccountToken: false}}
    context: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}]
    steps:
      - deploy
      - {git: {spec: {containers: [*other-web]}}, warning: *web-warning}
      - {git: {spec: {initContainers: [*other-init]}}, warning: *init-warning}

  job:
    about: The template cannot change, and the denial comes before the 422 on which Flux would recreate the Job.
    policy: *strict
    git: {apiVersion: batch/v1, kind: Job, metadata: {name: front}, spec: {template: *once}}
    fight: false
    steps: [deploy, {git: *move, fails: ["403: ", "!immutable"]}]

  move-is-denied-until-allowed:
    policy: *strict
    deployers: [argocd, flux, kapp, helm-ssa]
    steps:
      - deploy
      - {git: *move, fails: [example.org/billing, fieldkeeper.io/allow], expect: *unmoved}
      - {git: {metadata: {annotations: {fieldkeeper.io/allow: example.org/billing}}}, expect: *moved}
      - {git: *move-init, fails: example.org/seed}
      - git: {metadata: {annotations: {fieldkeeper.io/allow: image-guard}}}
        expect: {/spec/template/spec/initContainers/0/image: "example.org/seed:1"}

  refused-removal-lands-once-allowed:
    about: Helm compares with the last release that succeeded, which still has the key.
    policy: {rules: [{name: pin, resources: [configmaps], keep: [data.key], action: deny}]}
    git: {apiVersion: v1, kind: ConfigMap, metadata: {name: front}, data: {key: a, other: b}}
    deployers: [helm]
    fight: false
    steps:
      - deploy
      - {git: {data: {key: null}}, fails: pin}
      - {git: {metadata: {annotations: {fieldkeeper.io/allow: pin}}}, expect: {/data/key: $absent}}

  denial-recreates-nothing:
    about: Flux recreates on a 409, a 422, "is immutable" or "immutable field"; kapp on a 422.
    policy: *strict
    deployers: [flux, kapp]
    steps:
      - deploy
      - git: {spec: {template: {spec: {containers: [{<<: *web, image: "example.org/is immutable field"}]}}}}
        fails: ["403: ", "!immutable"]
        expect: *unmoved

  move-by-a-person-is-corrected:
    about: Flux and Pulumi first take over the person's fields, which must not make those pinned.
    policy: *strict
    deployers: [flux, pulumi, kubectl]
    fight: false
    steps:
      - deploy
      - {edit: *move, expect: *moved}
      - {deploy: ~, expect: {<<: *unmoved, /metadata/annotations/fieldkeeper.io~1release: $absent}}
      - {git: *move, fails: refused}

  pinned-against-removal:
    watches: true  # For the trial of a merge.
    policy: *strict
    with: {spec: {template: {spec: {priorityClassName: urgent}}}}
    deployers: [argocd, flux, kapp]
    steps:
      - deploy
      - git: {spec: {template: {spec: {priorityClassName: null}}}}
        expect: &urgent {/spec/template/spec/priorityClassName: urgent}
      - {deploy: ~, quiet: true, expect: *urgent}
      - git: {spec: {template: {spec: {containers: [{<<: *web, resources: {limits: {memory: 96Mi}}}]}}}}
        expect: &limit {<<: *urgent, /spec/template/spec/containers/0/resources/limits/memory: 96Mi}
      - {git: {spec: {template: {spec: {containers: [{name: web, image: "nginx:1.27"}]}}}}, fails: memory-limit, expect: *limit}
      - git: {metadata: {annotations: {fieldkeeper.io/allow: memory-limit}}}
        expect: {/spec/template/spec/containers/0/resources/limits: $absent}
