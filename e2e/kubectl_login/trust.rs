//! An authority that is not known is never trusted silently.

use super::terminal::Terminal;
use super::{Person, fails_in_one_line};
use crate::harness::{PASSWORD, shared};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::fs;

const QUESTION: &str = "(yes/no) ";

/// As openssl prints it.
fn fingerprint(person: &Person<'_>, authority: &str) -> String {
    let file = shared().dir.join(format!("pki/{authority}.crt"));
    person.shell.run(&format!("openssl x509 -noout -fingerprint -sha256 -in {} | cut -d= -f2", file.display())).ok()
}

fn login(flags: &str) -> String {
    format!("portcullis login {} -u user73 {flags}", shared().text("server"))
}

#[tokio::test]
async fn without_a_terminal_only_the_right_fingerprint_will_do() {
    let person = Person::at(shared());
    let (right, wrong) = (fingerprint(&person, "portcullis-ca"), fingerprint(&person, "cluster-ca"));
    fails_in_one_line(person.shell.pipe("yes\n", &login("")), &format!("add --ca-fingerprint {right}"));
    fails_in_one_line(person.with_password(&login(&format!("--ca-fingerprint {wrong}"))), "does not match");
    let other = format!("--certificate-authority={}/pki/cluster-ca.crt", shared().dir.display());
    fails_in_one_line(person.with_password(&login(&other)), "--certificate-authority does not verify");
    assert!(!person.shell.kubeconfig().exists() && person.cache().is_none());

    person.with_password(&login(&format!("--ca-fingerprint {right}"))).ok();
    assert_eq!(person.whoami(), "user73");
}

#[tokio::test]
async fn a_terminal_asks_and_a_changed_authority_gets_a_louder_warning() {
    let person = Person::at(shared());
    let ask = async |answer: &str, code| {
        let mut terminal = Terminal::start(&person.shell, &login(""));
        terminal.answer(QUESTION, answer).await;
        if code == 0 {
            terminal.answer_in_secret("Password for user73: ", PASSWORD).await;
        }
        terminal.finish(code).await
    };
    let declined = ask("", 1).await;
    assert!(declined.contains(&fingerprint(&person, "portcullis-ca")), "{declined}");
    assert!(!declined.contains("Password") && !declined.contains("CHANGED") && !person.shell.kubeconfig().exists());
    ask("y", 0).await;
    let trusting = person.kubeconfig();

    let data = |name: &str| STANDARD.encode(fs::read(shared().dir.join(format!("pki/{name}.crt"))).unwrap());
    let outdated = trusting.replace(&data("portcullis-ca"), &data("cluster-ca"));
    fs::write(person.shell.kubeconfig(), &outdated).unwrap();
    person.with_password(&login("")).fails_with("HAS CHANGED");
    let by_way_of_another_address = format!(
        "portcullis login {} -u user73 --ca-fingerprint {}",
        shared().listener(0, "issuer"),
        fingerprint(&person, "portcullis-ca")
    );
    person.shell.pipe("wrong", &by_way_of_another_address).fails_with("HAS CHANGED");
    assert!(ask("y", 1).await.contains("HAS CHANGED"));
    assert_eq!(person.kubeconfig(), outdated);
    ask("yes", 0).await;
    assert_eq!((person.kubeconfig(), person.whoami().as_str()), (trusting, "user73"));
}

#[tokio::test]
async fn the_systems_roots_and_an_entry_from_oc_need_no_question() {
    let person = Person::at(shared());
    let roots = format!("SSL_CERT_FILE={}", shared().text("ca"));
    person.with_password(&format!("{roots} {}", login(""))).ok();
    assert!(!person.kubeconfig().contains("certificate-authority"));
    assert_eq!(person.shell.run(&format!("{roots} {}", super::WHOAMI)).ok(), "user73");

    let person = Person::at(shared());
    shared().oc_login(&person.shell, &format!("-u user74 -p {PASSWORD}")).ok();
    let theirs = person.shell.run("kubectl config current-context").ok();
    person.with_password(&login("")).ok();
    assert_eq!(person.whoami(), "user73");
    assert_eq!(person.shell.run(&format!("oc whoami --context={theirs}")).ok(), "user74");
    person.shell.run(&format!("portcullis logout --context={theirs}")).fails_with("is not from `portcullis login`");
}
