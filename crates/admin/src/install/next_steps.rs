//! Tells the admin what is left to do. That is above all kube-apiserver's flags, which no API can change.

use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::webhook::{self, AUTHORIZATION_CONFIG, FOLDER, SCOPE_KUBECONFIG, TOKEN_KUBECONFIG};
use portcullis_api::well_known::{OPERATOR_NAMESPACE, WEBHOOK_SECRET};
use serde_json::{Value, json};

const REPLACED_FLAG: &str = "--authorization-mode";

const FOR_OPENSHIFT: &str = "\
The operator now takes over login, and OpenShift restarts its API servers one by one. The built-in
server's users, groups, clients and tokens work again only after `portcullis import`, so keep a
kubeconfig with a client certificate at hand. To follow the takeover:

  portcullis wait --timeout 30m";

const FOR_IMPERSONATION: &str = "\
kube-apiserver needs no change. Add someone, and send them the login line that this prints:

  portcullis user add NAME --role view";

pub(super) fn text(spec: &PortcullisSpec) -> String {
    match spec.attachment {
        Attachment::OpenShift => FOR_OPENSHIFT.to_owned(),
        Attachment::Impersonate => FOR_IMPERSONATION.to_owned(),
        Attachment::Webhook => for_webhook(spec),
    }
}

pub(super) fn json(spec: &PortcullisSpec) -> Value {
    let kube_apiserver = match spec.attachment {
        Attachment::Webhook => {
            json!({"commands": node_commands(), "addFlags": apiserver_flags(), "removeFlags": [REPLACED_FLAG]})
        }
        Attachment::Impersonate | Attachment::OpenShift => Value::Null,
    };
    json!({"attachment": spec.attachment, "kubeApiserver": kube_apiserver})
}

fn for_webhook(spec: &PortcullisSpec) -> String {
    let oc_login = r#"oc login "$(kubectl get portcullis cluster -o jsonpath='{.status.gateway}')""#;
    let save_authority = "kubectl get portcullis cluster -o jsonpath='{.status.certificateAuthority}' > ca.crt";
    let login = match spec.serving_certificate {
        Some(_) => oc_login.to_owned(),
        None => format!("{save_authority}\n  {oc_login} --certificate-authority=ca.crt"),
    };
    let commands = node_commands().join("\n  ");
    let flags = apiserver_flags().join("\n  ");
    format!(
        "\
Unless that is already done, run this on each control-plane node:

  {commands}

Then restart each kube-apiserver in turn with these flags, and without {REPLACED_FLAG}:

  {flags}

With kubeadm, put the flags in apiServer.extraArgs too, or its next upgrade drops them.
{AUTHORIZATION_CONFIG} lists our webhook, Node and RBAC. Add any other authorizer that you use.
Then, with an identity provider in OAuth/cluster:

  portcullis wait
  {login}"
    )
}

/// Returns the commands that copy the webhooks' files to a control-plane node.
fn node_commands() -> Vec<String> {
    let kubectl = format!("kubectl -n {OPERATOR_NAMESPACE}");
    let mut commands = vec![
        format!("{kubectl} wait --for=create --timeout=5m secret/{WEBHOOK_SECRET}"),
        format!("install -d -m 700 {FOLDER}"),
    ];
    for file in [TOKEN_KUBECONFIG, SCOPE_KUBECONFIG, AUTHORIZATION_CONFIG] {
        let template = format!(r#"{{{{index .data "{file}" | base64decode}}}}"#);
        commands.push(format!("{kubectl} get secret {WEBHOOK_SECRET} -o go-template='{template}' > {FOLDER}/{file}"));
    }
    commands
}

pub(super) fn apiserver_flags() -> Vec<String> {
    let token_kubeconfig = format!("{FOLDER}/{TOKEN_KUBECONFIG}");
    let authorization_config = format!("{FOLDER}/{AUTHORIZATION_CONFIG}");
    webhook::flags(&token_kubeconfig, &authorization_config).map(|(flag, value)| format!("--{flag}={value}")).into()
}
