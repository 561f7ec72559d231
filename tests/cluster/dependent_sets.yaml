# Merges of fields that must agree: [name, kept path, stored, sent].
# With that path as stored and the rest as sent, the API server refuses the object.
# A fifth item marks one that only a hold can make. Paths and values are relative to `at`.

- kinds: [Deployment]
  at: container
  merges:
    - &memory [request-and-limit, resources.requests.memory,
       {resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}},
       {resources: {requests: {memory: 256Mi}, limits: {memory: 512Mi}}}]
    - [request-and-limit, resources.limits, {resources: {requests: {cpu: 1}, limits: {cpu: 1}}},
       {resources: {requests: {cpu: 2}, limits: {cpu: 2}}}]
    - [extended-resource, resources.requests,
       {resources: {requests: {example.com/gpu: 1}, limits: {example.com/gpu: 1}}}, {resources: {requests: {cpu: 1}}}]
    - [huge-pages, resources.limits.hugepages-2Mi, {resources: {limits: {hugepages-2Mi: 2Mi, cpu: 1}}},
       {resources: {limits: {ephemeral-storage: 1Gi}}}]
    - [one-handler, livenessProbe.httpGet, {livenessProbe: {httpGet: {port: 80}}}, {livenessProbe: {tcpSocket: {port: 80}}}]
    - [one-handler, lifecycle.preStop.sleep, {lifecycle: {preStop: {sleep: {seconds: 5}}}},
       {lifecycle: {preStop: {exec: {command: [stop]}}}}]
    - [some-handler, readinessProbe.periodSeconds, {readinessProbe: {periodSeconds: 3, grpc: {port: 80}}}, {}, holds]
    - [required, "env[name].valueFrom.secretKeyRef.name", {env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}]},
       {env: [{name: A}]}, holds]
    - [env-value, "env[name].value", {env: [{name: A, value: a}]},
       {env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]
    - [env-source, "env[name].valueFrom.secretKeyRef", {env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}]},
       {env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: a}}}]}]
    - [env-from, "envFrom[prefix].secretRef", {envFrom: [{prefix: A, secretRef: {name: a}}]},
       {envFrom: [{prefix: A, configMapRef: {name: a}}]}]
    - [port-name, "ports[containerPort=80].name", {ports: [{containerPort: 80, name: a}]},
       {ports: [{containerPort: 80, name: b}, {containerPort: 81, name: a}]}]
    - [privilege-escalation, securityContext.allowPrivilegeEscalation,
       {securityContext: {allowPrivilegeEscalation: false}}, {securityContext: {privileged: true}}]
    - [localhost-profile, securityContext.seccompProfile.type,
       {securityContext: {seccompProfile: {type: Localhost, localhostProfile: a.json}}},
       {securityContext: {seccompProfile: {type: RuntimeDefault}}}]

- kinds: [StatefulSet, DaemonSet, ReplicaSet, ReplicationController, CronJob, PodTemplate]
  at: container
  merges: [*memory]

- kinds: [Deployment]
  at: container
  with: {volumes: [{name: a, persistentVolumeClaim: {claimName: a}}, {name: b}]}
  merges:
    - [mount-path, "volumeMounts[name=a]", {volumeMounts: [{name: a, mountPath: /a}]}, {volumeMounts: [{name: b, mountPath: /a}]}]
    - [mount-or-device, volumeMounts, {volumeMounts: [{name: a, mountPath: /a}]}, {volumeDevices: [{name: a, devicePath: /b}]}]
    - [sub-path, "volumeMounts[*].subPath", {volumeMounts: [{name: a, mountPath: /a, subPath: a}]},
       {volumeMounts: [{name: a, mountPath: /a, subPathExpr: b}]}]
    - [recursive-read-only, "volumeMounts[name].recursiveReadOnly",
       {volumeMounts: [{name: a, mountPath: /a, readOnly: true, recursiveReadOnly: Enabled}]},
       {volumeMounts: [{name: a, mountPath: /a}]}]
    - [bidirectional-mount, volumeMounts,
       {volumeMounts: [{name: a, mountPath: /a, mountPropagation: Bidirectional}], securityContext: {privileged: true}},
       {volumeMounts: [{name: a, mountPath: /a}]}]

- kinds: [Deployment]
  at: pod
  merges:
    - [sidecar, "initContainers[name].startupProbe",
       {initContainers: [{name: init, image: a, restartPolicy: Always, startupProbe: {grpc: {port: 80}}}]},
       {initContainers: [{name: init, image: a}]}]
    - [volume, "containers[name]",
       {volumes: [{name: a}], containers: [&app {name: app, image: a}, {name: proxy, image: a, volumeMounts: &a [{name: a, mountPath: /a}]}]},
       {}]
    - [volume, volumes, {volumes: [{name: b}]}, {volumes: [{name: a}], containers: [{<<: *app, volumeMounts: *a}]}]
    - [volume-source, "volumes[name].emptyDir", {volumes: [{name: a, emptyDir: {medium: Memory}}]},
       {volumes: [{name: a, configMap: {name: a}}]}]
    - [block-volume, "containers[name].volumeDevices",
       {volumes: [{name: a, persistentVolumeClaim: {claimName: a}}], containers: [{<<: *app, volumeDevices: [{name: a, devicePath: /a}]}]},
       {volumes: [{name: a}]}]
    - [claim, "containers[name].resources.claims",
       {resourceClaims: [{name: a, resourceClaimName: a}], containers: [{<<: *app, resources: {claims: [{name: a}]}}]}, {}]
    - [claim-source, "resourceClaims[name].resourceClaimName", {resourceClaims: [{name: a, resourceClaimName: a}]},
       {resourceClaims: [{name: a, resourceClaimTemplateName: a}]}]
    - [pod-resources, resources, {resources: {limits: {cpu: 1}}},
       {resources: {limits: {cpu: 4}}, containers: [{<<: *app, resources: {limits: {cpu: 2}}}]}]
    - [container-name, "containers[name]", {containers: [*app, &proxy {name: proxy, image: a}]}, {initContainers: [*proxy]}]
    - [host-port, "containers[name=proxy]", {containers: [*app, {<<: *proxy, ports: &host [{containerPort: 80, hostPort: 81}]}]},
       {containers: [{<<: *app, ports: *host}]}]
    - [host-network, hostNetwork, {hostNetwork: true}, {containers: [{<<: *app, ports: *host}]}]
    - [host-pid, hostPID, {hostPID: true}, {shareProcessNamespace: true}]
    - [host-sysctl, hostNetwork, {hostNetwork: true}, {securityContext: {sysctls: [{name: net.core.somaxconn, value: "1"}]}}]
    - [user-namespace, hostUsers, {hostUsers: false}, {hostIPC: true}]
    - [proc-mount, "containers[name].securityContext",
       {hostUsers: false, containers: [{<<: *app, securityContext: {procMount: Unmasked}}]}, {}]
    - [dns, dnsPolicy, {dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}}, {}]
    - [windows, securityContext.runAsUser, {securityContext: {runAsUser: 1}}, {os: {name: windows}}]
    - [linux, os, {os: {name: linux}}, {securityContext: {windowsOptions: {runAsUserName: a}}}]
    - [host-process, securityContext.windowsOptions,
       &process {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}},
       {hostNetwork: true, containers: [{<<: *app, securityContext: {windowsOptions: {hostProcess: false}}}]}]
    - [host-process-network, securityContext.windowsOptions, *process, {}]
    - [toleration-value, "tolerations[key].value", {tolerations: [{key: a, value: a}]}, {tolerations: [{key: a, operator: Exists}]}]
    - [toleration-seconds, "tolerations[key].tolerationSeconds",
       {tolerations: [{key: a, effect: NoExecute, tolerationSeconds: 5}]}, {tolerations: [{key: a, effect: NoSchedule}]}]
    - [min-domains, "topologySpreadConstraints[topologyKey].minDomains",
       {topologySpreadConstraints: [{topologyKey: a, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, minDomains: 2}]},
       {topologySpreadConstraints: [&spread {topologyKey: a, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]}]
    - [label-keys, "topologySpreadConstraints[topologyKey].matchLabelKeys",
       {topologySpreadConstraints: [{<<: *spread, matchLabelKeys: [b], labelSelector: {matchLabels: {a: a}}}]},
       {topologySpreadConstraints: [*spread]}]
    - [expression, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[*].matchExpressions[key].values",
       {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: &in [{key: a, operator: In, values: [a]}, &b {key: b, operator: In, values: [b]}]}]}}}},
       {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: &exists [{key: a, operator: Exists}, *b]}]}}}}]

- kinds: [Deployment]
  at: spec
  merges:
    - [apparmor-annotation, template.metadata.annotations,
       {template: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/init: unconfined}}, spec: {initContainers: [{name: init, image: a}]}}},
       {}]
    - [recreate, strategy.rollingUpdate, {strategy: {rollingUpdate: {maxSurge: 2}}}, {strategy: {type: Recreate}}]
    - [recreate, strategy.type, {strategy: {type: Recreate}}, {}]
    - [no-progress, strategy.rollingUpdate.maxSurge, {strategy: {rollingUpdate: {maxSurge: 0}}},
       {strategy: {rollingUpdate: {maxUnavailable: 0%}}}]
    - [progress-deadline, minReadySeconds, {minReadySeconds: 100}, {progressDeadlineSeconds: 60}]

- kinds: [StatefulSet]
  at: spec
  merges:
    - [on-delete, updateStrategy.rollingUpdate, {updateStrategy: {rollingUpdate: {partition: 2}}}, {updateStrategy: {type: OnDelete}}]

- kinds: [DaemonSet]
  at: spec
  merges:
    - [surge-or-unavailable, updateStrategy.rollingUpdate.maxSurge,
       {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}, {}]

- kinds: [ReplicationController]
  at: spec
  merges:
    - [selector, selector, {selector: {app: b}, template: {metadata: {labels: {app: b}}}}, {}]

- kinds: [Job]
  at: spec
  with: {completionMode: Indexed}
  merges:
    - [elastic-job, parallelism, {completions: 4, parallelism: 4}, {completions: 2, parallelism: 2}]

- kinds: [CronJob]
  at: job
  merges:
    - [resize-restart, "template.spec.containers[name].resizePolicy",
       {template: {spec: {restartPolicy: OnFailure, containers: [{<<: *app, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}},
       {}]
    - [indexed, backoffLimitPerIndex, &indexed {completionMode: Indexed, completions: 4, backoffLimitPerIndex: 1}, {}]
    - [indexed-completions, completionMode, {completionMode: Indexed, completions: 4}, {parallelism: 2}]
    - [backoff-per-index, maxFailedIndexes, {<<: *indexed, maxFailedIndexes: 3}, {completionMode: Indexed, completions: 4}]
    - [completions, maxFailedIndexes, {<<: *indexed, maxFailedIndexes: 3}, {<<: *indexed, completions: 2}]
    - [failure-policy, podFailurePolicy, {podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}},
       {template: {spec: {restartPolicy: OnFailure}}}]
    - [failure-container, podFailurePolicy,
       {podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {containerName: proxy, operator: In, values: [1]}}]}, template: {spec: {containers: [*app, *proxy]}}},
       {}]

- kinds: [Service]
  at: spec
  merges:
    - [external-name, type, &alias {type: ExternalName, externalName: a.example.com}, {}]
    - [cluster-ip, type, *alias, {externalName: a.example.com, clusterIP: None}]
    - [some-port, type, {}, {<<: *alias, ports: null}]
    - [node-port, type, {}, {type: NodePort, externalIPs: [192.0.2.1], ports: [{port: 80, nodePort: 30101}]}]
    - [load-balancer, loadBalancerSourceRanges, {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]}, {}]
    - [load-balancer, type, {type: NodePort}, {type: LoadBalancer}]
    - [load-balancer-class, type, {type: LoadBalancer, loadBalancerClass: example.com/a}, {}]
    - [external-traffic, type, {}, {type: NodePort}]
    - [health-check, externalTrafficPolicy, {type: LoadBalancer},
       {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30102}]
    - [dual-stack, ipFamilyPolicy, {clusterIP: None, ipFamilyPolicy: SingleStack},
       {clusterIP: None, ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv4, IPv6]}]
    - [service-port-name, "ports[port=80].name", {ports: [{port: 80, name: a}]}, {ports: [{port: 80, name: b}, {port: 81, name: a}]}]
    - [service-port, "ports[name=a].port", {ports: [{port: 80, name: a}]}, {ports: [{port: 81, name: a}, {port: 80, name: b}]}]
    - [service-node-port, "ports[port=80].nodePort", {type: NodePort, ports: [{port: 80, name: a, nodePort: 30103}]},
       {type: NodePort, ports: [{port: 80, name: a, nodePort: 30104}, {port: 81, name: b, nodePort: 30103}]}]
    - [unnamed-port, "ports[port=81]", {ports: [{port: 80, name: a}, {port: 81, name: b}]}, {ports: [{port: 80}]}]

- kinds: [Service]
  at: metadata
  merges:
    - [topology-mode, 'annotations["service.kubernetes.io/topology-mode"]', {annotations: {service.kubernetes.io/topology-mode: Auto}},
       {annotations: {service.kubernetes.io/topology-aware-hints: Disabled}}]

- kinds: [HorizontalPodAutoscaler, HorizontalPodAutoscalerV1]
  at: spec
  merges:
    - [replica-bounds, minReplicas, {minReplicas: 8}, {maxReplicas: 5}]

- kinds: [HorizontalPodAutoscaler]
  at: spec
  merges:
    - [metric-target, "metrics[resource.name].resource.target.averageUtilization",
       {metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]},
       {metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 1}}}]}]

- kinds: [PodDisruptionBudget]
  at: spec
  merges:
    - [budget, minAvailable, {minAvailable: 2}, {maxUnavailable: 1}]
    - [expression, "selector.matchExpressions[key].operator", {selector: {matchExpressions: *in}}, {selector: {matchExpressions: *exists}}]

- kinds: [Ingress]
  at: spec
  merges:
    - [some-backend, rules, {defaultBackend: &named {service: {name: a, port: {name: a}}}}, {rules: [{host: a.example.com}]}, holds]
    - [required, defaultBackend.service.name, {defaultBackend: *named}, {rules: [{host: a.example.com}]}, holds]
    - [backend, defaultBackend.service, {defaultBackend: *named}, {defaultBackend: {resource: {kind: Bucket, name: a}}}]
    - [backend-port, "rules[host].http.paths[path].backend.service.port.name",
       {rules: [{host: a.example.com, http: {paths: [&root {path: /, pathType: Prefix, backend: *named}]}}]},
       {rules: [{host: a.example.com, http: {paths: [{<<: *root, backend: {service: {name: a, port: {number: 80}}}}]}}]}]
    - [path-type, "rules[host].http.paths[*].pathType", {rules: [{host: a.example.com, http: {paths: [*root]}}]},
       {rules: [{host: a.example.com, http: {paths: [{pathType: ImplementationSpecific, backend: *named}]}}]}]
