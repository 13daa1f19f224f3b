#!/bin/sh
# Starts kube-apiserver with kubeadm's flags and the given ones, in place of any that runs, and waits until it is ready.
set -eu
# shellcheck source=e2e/node/cluster/common.sh
. /scripts/cluster/common.sh

if [ -e /run/kube-apiserver.pid ] && [ ! -e /run/kube-apiserver.ended ]; then
  # A graceful stop would wait a minute for open watches.
  kill -KILL "$(cat /run/kube-apiserver.pid)"
  timeout 30 sh -c 'until [ -e /run/kube-apiserver.ended ]; do sleep 0.1; done'
fi

case " $*" in
  *" --authorization-config"* | *" --authorization-mode"*) ;;
  *) set -- --authorization-mode=Node,RBAC "$@" ;;
esac

launch kube-apiserver --advertise-address="$ip" --secure-port=6443 --etcd-servers=http://127.0.0.1:2379 \
  --allow-privileged --enable-admission-plugins=NodeRestriction --service-cluster-ip-range=$service_range \
  --client-ca-file=$pki/ca.crt --tls-cert-file=$pki/apiserver.crt --tls-private-key-file=$pki/apiserver.key \
  --kubelet-client-certificate=$pki/apiserver-kubelet-client.crt \
  --kubelet-client-key=$pki/apiserver-kubelet-client.key \
  --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname \
  --proxy-client-cert-file=$pki/front-proxy-client.crt --proxy-client-key-file=$pki/front-proxy-client.key \
  --requestheader-client-ca-file=$pki/front-proxy-ca.crt --requestheader-allowed-names=front-proxy-client \
  --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group \
  --requestheader-extra-headers-prefix=X-Remote-Extra- \
  --service-account-issuer=https://kubernetes.default.svc.cluster.local \
  --service-account-key-file=$pki/sa.pub --service-account-signing-key-file=$pki/sa.key "$@"
await "kube-apiserver is ready" super_admin get --raw /readyz
