#!/bin/sh
# The start-up of start.sh's container.
set -eu
. /scripts/prepare.sh

containerd --config /node/containerd.toml &
until ctr --namespace k8s.io images import --snapshotter native /node/pod.tar; do sleep 1; done
exec /kubelet --config /node/kubelet.yaml --kubeconfig /node/kubeconfig --hostname-override localhost
