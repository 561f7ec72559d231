#!/bin/sh
# Puts the demo at the starting point of a page of the manual, whatever was tried before.
set -eu
cd "$(dirname "$0")/../.."

case "${1-}" in
  empty) values= state="fieldkeeper has its default policy, and the namespace tutorial has no Deployment." ;;
  fight) values= state="Git gives the Deployment cart 64Mi, and no rule covers it." ;;
  held) values=examples/tutorial/rule.yaml state="Git gives the Deployment cart 64Mi, and a controller's 256Mi is held." ;;
  incident) values=examples/tasks/on-call.yaml state="Git gives the Deployment web 2 replicas, and you may take manual holds." ;;
  *) echo "usage: $0 empty|fight|held|incident" >&2; exit 2 ;;
esac

# It resets fieldkeeper's values, which must not happen to a real installation.
if [ "$(kubectl config current-context 2> /dev/null)" != testbed ]; then
  echo "This is only for the demo. Run 'make demo ARGS=--keep', and paste the exports that it prints." >&2
  exit 1
fi

{
  kubectl apply --filename examples/tutorial/resizer.yaml
  kubectl label namespace tutorial fieldkeeper.io/ignore-
  kubectl delete deployments --all --namespace tutorial
  helm upgrade --install fieldkeeper charts/fieldkeeper --namespace fieldkeeper --create-namespace \
    --reset-values ${values:+--values "$values"} --wait
  helm test fieldkeeper --namespace fieldkeeper
  case $1 in
    fight | held) kubectl apply --filename examples/tutorial/cart.yaml ;;
    incident) kubectl apply --filename examples/tasks/web.yaml ;;
  esac
  if [ "$1" = held ]; then examples/tutorial/resize.sh; fi
} > /dev/null

if [ "$1" = held ] && ! kubectl get deploy cart --namespace tutorial --output yaml | grep -q fieldkeeper.io/held; then
  echo "No hold was made. 'fieldkeeper doctor' says why." >&2
  exit 1
fi
echo "$state"
