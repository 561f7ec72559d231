#!/bin/sh
# A deployer and the operator take turns, until this is stopped.
cd "$(dirname "$0")" || exit
while kubectl apply --filename cart.yaml && ./resize.sh; do sleep 0.2; done > /dev/null
