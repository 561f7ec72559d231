#!/bin/sh
# A deployer and the operator take turns, until this is stopped. The operator has the last turn.
cd "$(dirname "$0")" || exit
trap 'stopped=yes' TERM
while [ -z "$stopped" ] && kubectl apply --filename cart.yaml && ./resize.sh; do sleep 0.2; done > /dev/null 2>&1
