//! `portcullis login`, `credential` and `logout`, with real kubectl.

mod browsers;
mod laptops;
mod renewal;
mod stand_in;
pub mod terminal;
mod trust;

use crate::harness::{Cluster, Outcome, PASSWORD, Shell, shared};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use terminal::{Terminal, with_portcullis};

const WHOAMI: &str = "kubectl auth whoami -o jsonpath={.status.userInfo.username}";

/// The command that logs in to `cluster`, without a user's name.
pub fn login_line(cluster: &Cluster) -> String {
    format!("portcullis login {} --certificate-authority={}", cluster.text("server"), cluster.text("ca"))
}

/// Someone at their own machine.
struct Person<'a> {
    cluster: &'a Cluster,
    shell: Shell,
}

impl<'a> Person<'a> {
    fn at(cluster: &'a Cluster) -> Self {
        Self { cluster, shell: with_portcullis(cluster.shell()) }
    }

    fn login_line(&self, flags: &str) -> String {
        format!("{} {flags}", login_line(self.cluster))
    }

    fn with_password(&self, line: &str) -> Outcome {
        self.shell.pipe(&format!("{PASSWORD}\n"), line)
    }

    fn log_in(&self, user: &str) {
        self.with_password(&self.login_line(&format!("-u '{user}'"))).ok();
    }

    fn whoami(&self) -> String {
        self.shell.run(WHOAMI).ok()
    }

    fn kubeconfig(&self) -> String {
        fs::read_to_string(self.shell.kubeconfig()).unwrap()
    }

    fn cache(&self) -> Option<PathBuf> {
        let files = fs::read_dir(self.shell.home.path().join(".cache/portcullis/sessions")).ok()?;
        files.map(|file| file.unwrap().path()).find(|path| path.extension().is_some_and(|kind| kind == "json"))
    }

    fn session(&self) -> Value {
        serde_json::from_slice(&fs::read(self.cache().unwrap()).unwrap()).unwrap()
    }

    fn token(&self) -> String {
        self.session()["tokens"]["access"].as_str().unwrap().to_owned()
    }

    /// Runs the plugin as the kubeconfig says, without kubectl's own noise.
    fn credential(&self) -> Outcome {
        let kubeconfig: Value = serde_saphyr::from_str(&self.kubeconfig()).unwrap();
        let exec = kubeconfig["users"].as_array().unwrap().iter().find_map(|user| user["user"].get("exec")).unwrap();
        let words = [&exec["command"]].into_iter().chain(exec["args"].as_array().unwrap());
        self.shell.run(&words.map(|word| format!("{word} ")).collect::<String>())
    }
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[track_caller]
fn fails_in_one_line(outcome: Outcome, text: &str) {
    let outcome = outcome.fails_with(text);
    assert!(outcome.stdout.is_empty() && outcome.stderr.lines().count() == 1, "{outcome:#?}");
}

#[tokio::test]
async fn a_password_login_serves_kubectl_until_it_is_replaced_or_ended() {
    let person = Person::at(shared());
    let theirs = "# my clusters\nkind: Config\nusers:\n  - name: other   # keep\n    user: {token: abc}\n";
    fs::write(person.shell.kubeconfig(), theirs).unwrap();
    person.shell.pipe("wrong", &person.login_line("-u user71")).fails_with("wrong name or password");
    assert_eq!((person.kubeconfig().as_str(), person.cache()), (theirs, None));

    let mut terminal = Terminal::start(&person.shell, &person.login_line("--username user71"));
    terminal.answer_in_secret("Password for user71: ", PASSWORD).await;
    assert!(!terminal.finish(0).await.contains(PASSWORD));
    assert_eq!(person.whoami(), "user71");
    let (written, first, cache) = (person.kubeconfig(), person.token(), person.cache().unwrap());
    assert!(written.starts_with(theirs) && !written.contains("sha256~"), "{written}");
    assert_eq!((mode(&cache), mode(cache.parent().unwrap())), (0o600, 0o700));

    // The kubeconfig now knows the address and the authority.
    person.with_password("portcullis login -u user71").ok();
    assert_eq!(person.kubeconfig(), written);
    let second = person.token();
    shared().comes_to_refuse(&first).await;
    assert_eq!(shared().gateway_status(&second).await, 200);

    // kubectl rewrites the whole file in its own way.
    person.shell.run("kubectl config rename-context $(kubectl config current-context) work").ok();
    assert!(person.with_password("portcullis login -u user71 -o json").ok().contains(r#""context":"work""#));
    let third = person.token();
    assert!(person.shell.run("portcullis logout").ok().starts_with("Logged user71 out"));
    shared().comes_to_refuse(&third).await;
    assert_eq!(person.cache(), None);
    let hint = format!("has ended; log in again: portcullis login {} --user=user71", shared().text("server"));
    fails_in_one_line(person.credential(), &hint);
    assert!(person.shell.run(&format!("portcullis logout {}", shared().text("server"))).ok().contains("not logged in"));
}

#[tokio::test]
async fn odd_names_and_every_address_of_the_cluster_work() {
    let person = Person::at(shared());
    let bare = shared().text("server").trim_start_matches("https://");
    for (url, account, user) in [
        (bare, "Zoë Å", "Zoë Å"),
        (shared().text("issuer"), "<b>&\"x", "<b>&\"x"),
        (shared().text("console"), "a/b", "b64:YS9i"),
    ] {
        let line =
            person.login_line(&format!("-u '{account}' --provider htpasswd")).replace(shared().text("server"), url);
        person.with_password(&line).ok();
        assert_eq!(person.whoami(), user);
    }
    assert_eq!(mode(&person.shell.kubeconfig()), 0o600);
    assert_eq!(person.shell.run("kubectl config get-clusters").ok(), format!("NAME\n{bare}"));
    assert_eq!(person.shell.run(&format!("portcullis logout {bare}")).ok().matches("Logged ").count(), 3);
}

#[tokio::test]
async fn each_mistake_gets_one_line_and_harms_no_kubeconfig() {
    let person = Person::at(shared());
    person.log_in("user72");
    let written = person.kubeconfig();
    // Bound, so that it is nobody else's port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for (arguments, advice) in [
        (socket.local_addr().unwrap().to_string(), "check the address"),
        (shared().url_of("apiserver-0"), "is not a Portcullis address"),
        (shared().text("server").replace("https", "http"), "must start with https://"),
        ("--certificate-authority=kubeconfig".to_owned(), "holds no PEM certificate"),
        ("--provider=nowhere".to_owned(), "provider"),
        (format!("{} --kubeconfig=.", shared().text("server")), "cannot use the kubeconfig"),
    ] {
        fails_in_one_line(person.with_password(&format!("portcullis login {arguments} -u user72")), advice);
    }
    assert_eq!(person.kubeconfig(), written);

    let whole = fs::read(person.cache().unwrap()).unwrap();
    for damaged in [&[][..], &whole[..whole.len() / 2], b"\xff\0", b"{}"] {
        fs::write(person.cache().unwrap(), damaged).unwrap();
        fails_in_one_line(person.credential(), "is damaged; log in again: portcullis login https://");
    }
    person.log_in("user72");
    assert_eq!(person.whoami(), "user72");

    let broken = format!("{written}  : [hunter2\n");
    fs::write(person.shell.kubeconfig(), &broken).unwrap();
    fails_in_one_line(person.with_password(&person.login_line("-u user72")), "not valid YAML");
    assert_eq!(person.kubeconfig(), broken);
}
