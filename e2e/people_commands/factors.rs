//! Second factors, with the real `oc` and oathtool.

use super::authenticator::{Authenticator, accept, text_of};
use super::{Person, each};
use crate::harness::*;
use crate::kubectl_login::terminal::Terminal;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

pub(super) async fn oc_takes_a_code_or_a_recovery_code_after_the_password(admin: &Person<'_>) {
    let cluster = admin.cluster;
    let link = admin.json("user add careful --invite")["invitation"].take();
    let (done, app) = accept(cluster, link.as_str().unwrap(), PASSWORD, true).await;
    let person = Person::new(cluster);
    person.oc_login("careful", PASSWORD).fails_with("code");
    person.oc_login("careful", &format!("{PASSWORD}{}", app.unwrap().next_code())).ok();
    assert_eq!(person.json("whoami")["methods"], json!(["basic", "totp"]));

    let recovery_codes = text_of(&done, "recovery-codes");
    let with_recovery_code = format!("{PASSWORD}{}", recovery_codes.lines().next().unwrap());
    person.oc_login("careful", &with_recovery_code).ok();
    person.oc_login("careful", &with_recovery_code).fails_with("code");
    assert_eq!(admin.json("user show careful")["recoveryCodes"], recovery_codes.lines().count() - 1);
}

pub(super) async fn a_program_enrols_and_a_terminal_asks_for_the_code(admin: &Person<'_>) {
    let cluster = admin.cluster;
    let person = Person::from_portcullis_login(cluster, "user30");
    person.run("mfa add passkey").fails_with("IP address");
    person.run("mfa add totp").fails_with("no factor was added");

    let mut command = person.shell.command("portcullis mfa add totp --name 'my\tphone' -o json");
    let mut program = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(program.stdout.take().unwrap()).lines();
    let mut lines = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut app = Authenticator::new(&parameter(lines.next().unwrap()["uri"].as_str().unwrap(), "secret").unwrap());
    writeln!(program.stdin.as_ref().unwrap(), "{}", app.next_code()).unwrap();
    let added = lines.next().unwrap();
    assert!(lines.next().is_none() && program.wait().unwrap().success());
    cluster.catch_up().await;
    assert_eq!(each(&person.json("mfa list")["factors"], "name"), ["my phone"]);

    let mut terminal = Terminal::start(&person.shell, &person.login_line("user30"));
    terminal.answer_in_secret("Password for user30: ", PASSWORD).await;
    terminal.answer("(Enter if none): ", &app.next_code()).await;
    terminal.finish(0).await;

    let replaced = person.json("mfa recovery-codes");
    let log_in_with = |codes: &Value| {
        let password = format!("{PASSWORD}{}\n", codes["recoveryCodes"][0].as_str().unwrap());
        person.shell.pipe(&password, &person.login_line("user30"))
    };
    log_in_with(&added).fails_with("the login was refused");
    log_in_with(&replaced).ok();
    person.run("mfa remove passkey").fails_with("you have no factor");
    assert_eq!(person.json("mfa remove totp")["factor"]["id"], added["factor"]["id"]);
    cluster.catch_up().await;
    cluster.attempt_at(0, "user30", PASSWORD).await.expect(302);
}

pub(super) async fn a_terminal_enrols_and_a_code_works_at_one_replica_only(admin: &Person<'_>) {
    let cluster = admin.cluster;
    let earlier = Person::from_oc_login(cluster, "user31");
    let person = Person::from_oc_login(cluster, "user31");
    let mut terminal = Terminal::start(&person.shell, "portcullis mfa add totp");
    terminal.answer("Code from the app: ", "12345").await;
    let mut app = Authenticator::new(&terminal.shows("this secret into the app: ").await);
    terminal.answer("(Enter to give up)", &app.next_code()).await;
    let screen = terminal.finish(0).await;
    assert!(screen.contains("█▀▀▀▀▀█") && screen.contains("recovery codes"), "{screen}");
    cluster.catch_up().await;

    // That login had no factor, so it is no proof now. Nothing is asked for first.
    for arguments in ["passwd", "mfa add totp", "mfa remove totp", "mfa recovery-codes"] {
        let advice = format!("first run: oc login {} --username=user31", cluster.text("server"));
        assert_eq!(earlier.run(arguments).fails_with(&advice).stdout, "");
    }

    let password = format!("{PASSWORD}{}", app.next_code());
    let answers = tokio::join!(cluster.attempt_at(0, "user31", &password), cluster.attempt_at(1, "user31", &password));
    assert!(matches!((answers.0.status, answers.1.status), (302, 401) | (401, 302)), "{answers:#?}");
}

pub(super) async fn a_required_factor_is_enrolled_through_a_link(admin: &Person<'_>) {
    let cluster = admin.cluster;
    admin.run("group create guarded").ok();
    admin.run("group add guarded user32").ok();
    let person = Person::from_oc_login(cluster, "user32");
    admin.configure(json!({"mfa": {"groups": ["guarded"]}})).await;
    cluster.comes_to_refuse(&person.token()).await;
    person.oc_login("user32", PASSWORD).fails_with("link");
    assert_eq!(admin.json("user show user32")["state"], "needs-factor");
    let granted = admin.run("access grant user33 --group guarded --for 1m --reason test");
    assert!(granted.stderr.contains("portcullis user invite user33"), "{granted:?}");

    // One wrong name keeps nobody else from their link.
    let invited = admin.run("user invite nobody user32 -o json").fails_with("cannot invite nobody");
    let link = serde_json::from_str::<Value>(&invited.stdout).unwrap()["invitation"].take();
    let (_, app) = accept(cluster, link.as_str().unwrap(), "", true).await;
    person.oc_login("user32", &format!("{PASSWORD}{}", app.unwrap().next_code())).ok();
    assert!(person.json("whoami")["groups"].as_array().unwrap().contains(&json!("guarded")));
    person.run("mfa remove totp").fails_with("you must have a factor");

    let token = person.token();
    let reset = admin.json("user reset-mfa user32");
    assert!(reset["invitation"].is_string() && reset["state"] == "needs-factor", "{reset}");
    cluster.comes_to_refuse(&token).await;
}

pub(super) fn nobody_locks_themselves_out(admin: &Person<'_>) {
    let colleague = Person::from_oc_login(admin.cluster, "user34");
    admin.shell.run("kubectl create clusterrolebinding user34 --clusterrole=cluster-admin --user=user34").ok();
    colleague.run("group add guarded user34").fails_with("would lock you out");
    colleague.run("provider remove htpasswd").fails_with("would be locked out");
    colleague.run("group create unguarded").ok();
    colleague.run("group add unguarded user34").ok();
    admin.shell.run("kubectl delete clusterrolebinding user34").ok();
}
