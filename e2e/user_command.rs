//! `portcullis user`, on a cluster that starts without a provider.

use crate::harness::*;
use crate::kubectl_login::terminal::{Terminal, with_portcullis};
use crate::people;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

const SECRETS: &str = "/api/v1/namespaces/openshift-config/secrets";
const OAUTH: &str = "/apis/config.openshift.io/v1/oauths/cluster";

pub struct Admin<'a> {
    pub cluster: &'a Cluster,
    pub shell: Shell,
}

impl Admin<'_> {
    pub fn with_password(&self, password: &str, arguments: &str) -> Outcome {
        let outcome = self.shell.pipe(password, &format!("portcullis user {arguments}"));
        let shown = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(["$2", "{SHA}", PASSWORD].iter().all(|secret| !shown.contains(secret)), "{shown}");
        outcome
    }

    pub fn user(&self, arguments: &str) -> Outcome {
        self.with_password(&format!("{PASSWORD}\n"), arguments)
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.user(&format!("{arguments} -o json")).ok()).unwrap()
    }

    pub async fn file(&self, secret: &str) -> Vec<u8> {
        let secret = self.cluster.get(&format!("{SECRETS}/{secret}")).await.expect(200);
        STANDARD.decode(secret["data"]["htpasswd"].as_str().unwrap()).unwrap()
    }

    /// At once, and at each replica.
    pub async fn expect_login(&self, name: &str, password: &str, status: u16) {
        for replica in 0..2 {
            self.cluster.attempt_at(replica, name, password).await.expect(status);
        }
    }

    pub fn may(&self, user: &str, what: &str) -> bool {
        self.shell.run(&format!("kubectl auth can-i --as='{user}' {what}")).code == Some(0)
    }
}

#[tokio::test]
async fn an_admin_manages_accounts_from_nothing() {
    let cluster = Cluster::start(&cluster_folder("user-command"), &["--replicas=2"]);
    let admin = Admin { cluster: &cluster, shell: with_portcullis(cluster.admin_shell()) };
    refusals_write_nothing(&admin).await;
    a_secret_that_no_provider_serves_is_not_taken_up_unasked(&admin);
    twenty_at_once_make_one_provider_and_lose_nothing(&admin).await;
    an_add_that_stopped_before_it_made_the_provider_is_finished_by_the_next(&admin).await;
    each_change_is_in_force_on_return(&admin).await;
    a_terminal_asks_twice_and_shows_nothing(&admin).await;
    roles_come_and_go_with_the_account(&admin).await;
    people::rights_follow_a_person_and_tokens_their_password(&admin).await;
    a_lost_secret_is_not_taken_for_an_empty_one(&admin).await;
    the_admins_own_file_keeps_its_form(&admin).await;
    a_role_never_reaches_a_namesake(&admin);
    a_delegate_cannot_grant_more_than_they_have(&admin).await;

    cluster.local("stop", "operator").ok();
    let outcome = admin.user("add late --provider htpasswd -o json");
    assert!(outcome.stderr.contains("saved, but may not be in force: the operator is not running"), "{outcome:?}");
    assert!(outcome.ok().contains(r#""inForce":false"#));
    people::no_operator_is_needed_to_end_a_person_or_a_password(&admin).await;
}

async fn refusals_write_nothing(admin: &Admin<'_>) {
    for (arguments, fault) in [
        ("add a:b", "must not contain ':'"),
        ("add '#a'", "must not start with '#'"),
        ("add 'a '", "white space"),
        ("add ''", "must not be empty"),
        ("add a --role viewer", "no ClusterRole viewer"),
        ("add a --role view -n nowhere", "no namespace nowhere"),
        ("add a --role view -n ''", "--namespace"),
        ("add a -n default", "--role"),
        ("passwd a", "has no account a"),
        ("remove a", "has no account a"),
        ("list --context elsewhere", "cannot use the kubeconfig"),
    ] {
        admin.user(arguments).fails_with(fault);
    }
    for (password, fault) in [
        ("", "empty"),
        ("\r\n", "empty"),
        (&"é".repeat(37), "72 bytes"),
        ("a\0b", "control"),
        ("short", "fewer than 12"),
        ("xxxxxxxxxxxx", "repeated"),
    ] {
        admin.with_password(password, "add a --role view").fails_with(fault);
    }
    assert_eq!(admin.json("list"), json!({"users": []}));
    admin.cluster.get(&format!("{SECRETS}/htpasswd")).await.expect(404);
    assert!(!admin.may("a", "get pods"));
    admin.shell.run("KUBECONFIG=missing:$KUBECONFIG portcullis user list").ok();
}

fn a_secret_that_no_provider_serves_is_not_taken_up_unasked(admin: &Admin<'_>) {
    for (key, fault) in
        [("users", "has no key htpasswd, only: users"), ("htpasswd", "accounts that no provider serves")]
    {
        let create = format!("kubectl -n openshift-config create secret generic htpasswd --from-file={key}=/dev/stdin");
        admin.shell.pipe(&htpasswd_line("-s", "former"), &create).ok();
        admin.user("add a").fails_with(fault);
        admin.shell.run("kubectl -n openshift-config delete secret htpasswd").ok();
    }
}

async fn twenty_at_once_make_one_provider_and_lose_nothing(admin: &Admin<'_>) {
    std::thread::scope(|scope| {
        for number in 0..20 {
            scope.spawn(move || admin.user(&format!("add crowd{number} --no-wait")).ok());
        }
    });
    assert_eq!(admin.json("list")["users"].as_array().unwrap().len(), 20);
    let oauth = admin.cluster.get(OAUTH).await.expect(200);
    assert_eq!(oauth["spec"]["identityProviders"].as_array().unwrap().len(), 1);
}

async fn an_add_that_stopped_before_it_made_the_provider_is_finished_by_the_next(admin: &Admin<'_>) {
    admin.cluster.patch(OAUTH, &json!({"spec": {"identityProviders": null}})).await.expect(200);
    admin.user("add crowd0 --provider htpasswd").ok();
    admin.expect_login("crowd0", PASSWORD, 302).await;
    admin.user("add crowd0 --provider htpasswd").fails_with("already exists");
}

async fn each_change_is_in_force_on_return(admin: &Admin<'_>) {
    let added = admin.json("add 'Zoë Å'");
    admin.expect_login("Zoë Å", PASSWORD, 302).await;
    let openssl =
        format!("openssl x509 -noout -fingerprint -sha256 -in {}/pki/portcullis-ca.crt", admin.cluster.dir.display());
    let fingerprint = admin.shell.run(&format!("{openssl} | cut -d= -f2")).ok();
    let login =
        format!("portcullis login {} --user 'Zoë Å' --ca-fingerprint {fingerprint}", admin.cluster.text("server"));
    assert_eq!(
        added,
        json!({"name": "Zoë Å", "provider": "htpasswd", "bindings": [], "inForce": true, "login": login})
    );
    admin.user("add 'Zoë Å'").fails_with("portcullis user passwd 'Zoë Å'");

    let longest = format!(" {} ", "é".repeat(35));
    admin.with_password(&format!("\u{feff}{longest}\r\n"), "passwd 'Zoë Å' --password-stdin").ok();
    admin.expect_login("Zoë Å", PASSWORD, 401).await;
    admin.expect_login("Zoë Å", &longest, 302).await;

    admin.user("remove 'Zoë Å'").ok();
    admin.expect_login("Zoë Å", &longest, 401).await;
}

async fn a_terminal_asks_twice_and_shows_nothing(admin: &Admin<'_>) {
    for (again, code, result) in [("mistyped", 1, "the passwords differ"), (PASSWORD, 0, "portcullis login https://")] {
        let mut terminal = Terminal::start(&admin.shell, "portcullis user add typist");
        terminal.answer_in_secret("New password for typist: ", PASSWORD).await;
        terminal.answer_in_secret("Again: ", again).await;
        let screen = terminal.finish(code).await;
        assert!(screen.contains(result) && !screen.contains(PASSWORD), "{screen}");
    }
    admin.expect_login("typist", PASSWORD, 302).await;
}

async fn roles_come_and_go_with_the_account(admin: &Admin<'_>) {
    let local = admin.json("add local --role edit --namespace default --no-wait")["bindings"][0].take();
    admin.user("add a/b --role view --no-wait").ok();
    eventually("the roles work", async || admin.may("local", "create pods") && admin.may("b64:YS9i", "list pods -A"))
        .await;
    assert!(!admin.may("local", "create pods -n kube-system"));

    let joined = r#"[{"op": "add", "path": "/subjects/-", "value": {"kind": "User", "name": "guest"}}]"#;
    admin.shell.run(&format!("kubectl patch rolebinding {} --type=json -p '{joined}'", local["name"])).ok();
    let removed = admin.user("remove local --no-wait").ok();
    assert!(removed.contains("role edit in namespace default, by RoleBinding"), "{removed}");
    let everywhere = admin.json("remove a/b --no-wait")["bindings"][0].take();
    admin.shell.run(&format!("kubectl get clusterrolebinding {}", everywhere["name"])).fails_with("NotFound");
    eventually("the role is gone", async || !admin.may("local", "create pods")).await;
    assert!(admin.may("guest", "create pods"));
}

async fn a_lost_secret_is_not_taken_for_an_empty_one(admin: &Admin<'_>) {
    let accounts = || {
        let listed = admin.json("list")["users"].take();
        Vec::from_iter(listed.as_array().unwrap().iter().map(|user| json!([user["name"], user["provider"]])))
    };
    let before = accounts();
    admin.cluster.delete(&format!("{SECRETS}/htpasswd")).await.expect(200);
    admin.cluster.leads("Degraded", "its last good settings stay in force").await;
    assert_eq!(accounts(), before);
    admin.user("add typist").fails_with("already exists");

    let backup = admin.shell.run("portcullis export -").ok();
    let lines = backup.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let saved = lines.filter_map(|line| STANDARD.decode(line["data"]["htpasswd"].as_str()?).ok()).next().unwrap();
    assert!(String::from_utf8(saved).unwrap().contains("typist:"));

    admin.user("add restorer").ok();
    assert_eq!(accounts().len(), before.len() + 1);
    admin.expect_login("typist", PASSWORD, 302).await;
}

async fn the_admins_own_file_keeps_its_form(admin: &Admin<'_>) {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let text = format!("\u{feff}# staff\r\nbroken\r\n{}:Old Hand", htpasswd_line("-s", "old").trim());
    admin.cluster.set_htpasswd("staff-file", utf16(&text));
    let mut providers = admin.cluster.get(OAUTH).await.expect(200)["spec"]["identityProviders"].take();
    let staff = json!({"name": "staff", "type": "HTPasswd", "htpasswd": {"fileData": {"name": "staff-file"}}});
    // Its fault must hold up no wait.
    let broken = json!({"name": "directory", "type": "LDAP"});
    providers.as_array_mut().unwrap().extend([staff, broken]);
    admin.cluster.patch(OAUTH, &json!({"spec": {"identityProviders": providers}})).await.expect(200);

    admin.user("add new").fails_with("choose with --provider: htpasswd, staff");
    admin.user("add new --provider stuff").fails_with("there is no provider stuff");
    admin.user("add new --provider directory").fails_with("not HTPasswd");
    assert_eq!(admin.json("add new --provider staff")["inForce"], true);
    admin.expect_login("new", PASSWORD, 302).await;
    let listed = admin.user("--provider staff list");
    assert!(listed.stderr.contains("line 2 is skipped"), "{listed:?}");
    let table = listed.ok();
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().take(3).collect()).collect();
    assert_eq!(rows, [["NAME", "PROVIDER", "STATE"], ["new", "staff", "active"], ["old", "staff", "active"]]);
    admin.user("remove new --provider staff --no-wait").ok();
    assert_eq!(admin.file("staff-file").await, utf16(&format!("{text}\r\n")));
}

fn a_role_never_reaches_a_namesake(admin: &Admin<'_>) {
    admin.user("add typist --provider staff --role cluster-admin").fails_with("belongs to Identity htpasswd:typist");
    assert!(!admin.may("typist", "get pods"));

    let link = "oc create user 'Someone Else' && oc create identity staff:alias && oc create useridentitymapping staff:alias 'Someone Else'";
    admin.shell.run(link).ok();
    let binding = admin.json("add alias --provider staff --role view --no-wait")["bindings"][0]["name"].take();
    let subject = format!("kubectl get clusterrolebinding {binding} -o jsonpath='{{.subjects[*].name}}'");
    assert_eq!(admin.shell.run(&subject).ok(), "Someone Else");
}

async fn a_delegate_cannot_grant_more_than_they_have(admin: &Admin<'_>) {
    let rules = "--verb=get,update --resource=secrets,oauths.config.openshift.io,clusterroles";
    admin.shell.run(&format!("kubectl create clusterrole accounts {rules}")).ok();
    admin.shell.run("kubectl create clusterrolebinding accounts --clusterrole=accounts --user=typist").ok();
    let delegate = Admin { cluster: admin.cluster, shell: with_portcullis(admin.cluster.shell()) };
    admin.cluster.oc_login(&delegate.shell, &format!("-u typist -p {PASSWORD}")).ok();
    let before = admin.file("htpasswd").await;
    let grant = || delegate.user("add friend --provider htpasswd --role cluster-admin");
    grant().fails_with("the right to use records.store.portcullis.dev");
    let rule = json!([{"op": "add", "path": "/rules/-", "value": {"verbs": ["get"], "apiGroups": ["store.portcullis.dev"], "resources": ["*"]}}]);
    admin.shell.run(&format!("kubectl patch clusterrole accounts --type=json -p '{rule}'")).ok();
    grant().fails_with("cannot grant cluster-admin");
    assert_eq!(admin.file("htpasswd").await, before);
}
