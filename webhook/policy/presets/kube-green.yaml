# Handing `suspend` back takes a confined right, and so Kubernetes 1.30. Without it, CronJobs wake on the next deploy.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The replica counts and suspended CronJobs of a namespace that kube-green has put to sleep.
presets: []
writers:
  kube-green:
    role: controller
    users: ["system:serviceaccount:kube-green:*controller-manager"]
    fieldManagers: [kube-green]
rules:
  - name: replicas
    description: kube-green has put the workload to sleep.
    resources: [deployments.apps, statefulsets.apps]
    keep: [spec.replicas]
    of: kube-green
    holds: [0]
    handBack: scale
    # A SleepInfo is for its whole namespace.
    while: &asleep {exists: sleepinfos.kube-green.com, name: metadata.name, as: any}

  - name: suspend
    description: kube-green has suspended the CronJob.
    resources: [cronjobs.batch]
    keep: [spec.suspend]
    of: kube-green
    holds: [true]
    handBack: true
    while: *asleep
