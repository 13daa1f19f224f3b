//! What is left for the admin: above all, kube-apiserver's settings, which no API can change.

use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::webhook::{self, AUTHORIZATION_CONFIG, FOLDER, SCOPE_KUBECONFIG, TOKEN_KUBECONFIG};
use portcullis_api::well_known::{OPERATOR_NAMESPACE, WEBHOOK_SECRET};
use serde_json::{Value, json};

const REPLACED_FLAG: &str = "--authorization-mode";

fn commands() -> Vec<String> {
    let kubectl = format!("kubectl -n {OPERATOR_NAMESPACE}");
    let copies = [TOKEN_KUBECONFIG, SCOPE_KUBECONFIG, AUTHORIZATION_CONFIG].map(|file| {
        format!(r#"{kubectl} get secret {WEBHOOK_SECRET} -o go-template='{{{{index .data "{file}" | base64decode}}}}' > {FOLDER}/{file}"#)
    });
    let first = [
        format!("{kubectl} wait --for=create --timeout=5m secret/{WEBHOOK_SECRET}"),
        format!("install -d -m 700 {FOLDER}"),
    ];
    first.into_iter().chain(copies).collect()
}

pub(super) fn flags() -> Vec<String> {
    let [token, authorization] = [TOKEN_KUBECONFIG, AUTHORIZATION_CONFIG].map(|file| format!("{FOLDER}/{file}"));
    webhook::flags(&token, &authorization).map(|(flag, value)| format!("--{flag}={value}")).into()
}

pub(super) fn json(spec: &PortcullisSpec) -> Value {
    let settings = json!({"commands": commands(), "addFlags": flags(), "removeFlags": [REPLACED_FLAG]});
    json!({"attachment": spec.attachment, "kubeApiserver": (spec.attachment == Attachment::Webhook).then_some(settings)})
}

pub(super) fn text(spec: &PortcullisSpec) -> String {
    if spec.attachment == Attachment::OpenShift {
        return "The operator now takes over login, and OpenShift restarts its API servers one by one. The built-in\n\
                server's users, groups, clients and tokens work again only after `portcullis import`, so keep a\n\
                kubeconfig with a client certificate at hand. To follow the takeover:\n\n  \
                portcullis wait --timeout 30m"
            .to_owned();
    }
    if spec.attachment == Attachment::Impersonate {
        return "kube-apiserver needs no change. Add someone, and send them the login line that this prints:\n\n  \
                portcullis user add NAME --role view"
            .to_owned();
    }
    let authority = if spec.serving_certificate.is_some() {
        ["", ""]
    } else {
        [
            "kubectl get portcullis cluster -o jsonpath='{.status.certificateAuthority}' > ca.crt\n  ",
            " --certificate-authority=ca.crt",
        ]
    };
    format!(
        "Unless that is already done, run this on each control-plane node:\n\n  {}\n\n\
         Then restart each kube-apiserver in turn with these flags, and without {REPLACED_FLAG}:\n\n  {}\n\n\
         With kubeadm, put the flags in apiServer.extraArgs too, or its next upgrade drops them.\n\
         {AUTHORIZATION_CONFIG} lists our webhook, Node and RBAC. Add any other authorizer that you use.\n\
         Then, with an identity provider in OAuth/cluster:\n\n  \
         portcullis wait\n  {}oc login \"$(kubectl get portcullis cluster -o jsonpath='{{.status.gateway}}')\"{}",
        commands().join("\n  "),
        flags().join("\n  "),
        authority[0],
        authority[1],
    )
}
