//! The two flows that go through Chromium.

use super::Person;
use super::terminal::Terminal;
use crate::harness::{Browser, PASSWORD, eventually, parameter, shared};
use fantoccini::key::Key;
use std::fs;

#[tokio::test]
async fn a_browser_logs_in_from_this_machine_or_from_another() {
    let browser = Browser::desktop().await;
    the_code_comes_back_to_loopback_past_stray_requests(&browser).await;
    over_ssh_a_code_is_approved_elsewhere(&browser).await;
}

async fn the_code_comes_back_to_loopback_past_stray_requests(browser: &Browser) {
    let person = Person::at(shared());
    let home = person.shell.home.path();
    fs::write(home.join("open"), r#"printf %s "$1" > url.part && mv url.part url"#).unwrap();
    let terminal = Terminal::start(&person.shell, &format!("BROWSER='missing:sh open' {}", person.login_line("")));
    eventually("the browser is opened", async || home.join("url").exists()).await;
    let url = fs::read_to_string(home.join("url")).unwrap();
    terminal.shows(&url).await;
    assert_eq!(parameter(&url, "code_challenge_method").unwrap(), "S256");

    let callback = parameter(&url, "redirect_uri").unwrap();
    let _silent = std::net::TcpStream::connect(url::Url::parse(&callback).unwrap().authority()).unwrap();
    for stray in ["", "?code=x&state=y", "?error=access_denied", "/../favicon.ico"] {
        assert_eq!(person.shell.run(&format!("curl -s -o page -w %{{http_code}} '{callback}{stray}'")).ok(), "404");
    }
    browser.client.goto(&url).await.unwrap();
    browser.log_in("user75", PASSWORD).await;
    browser.arrival_at(&callback).await;
    assert_eq!(browser.text("h1").await, "You can close this tab");
    browser.inspect("kubectl-callback").await;
    terminal.finish(0).await;
    assert_eq!(person.whoami(), "user75");
}

async fn over_ssh_a_code_is_approved_elsewhere(browser: &Browser) {
    let (approved, denied) = (Person::at(shared()), Person::at(shared()));
    let first = Terminal::start(&approved.shell, &format!("SSH_TTY=x DISPLAY=:0 {}", approved.login_line("")));
    let second = Terminal::start(&denied.shell, &format!("DISPLAY=:0 {}", denied.login_line("--device")));
    for (terminal, button) in [(&first, "[name=approve]"), (&second, "[name=deny]")] {
        terminal.shows("Waiting").await;
        browser.client.goto(&terminal.shows("device, open ").await).await.unwrap();
        browser.client.delete_all_cookies().await.unwrap();
        browser.client.refresh().await.unwrap();
        browser.keys("#user_code", &format!("{}{}", terminal.shows("the code ").await, Key::Enter)).await;
        browser.log_in("user76", PASSWORD).await;
        browser.click(button).await;
        let buttons = async || browser.client.find_all(fantoccini::Locator::Css(button)).await;
        eventually("the answer is taken", async || buttons().await.is_ok_and(|found| found.is_empty())).await;
    }
    first.finish(0).await;
    assert_eq!(approved.whoami(), "user76");
    assert!(second.finish(1).await.contains("the login was refused"));
    assert!(!denied.shell.kubeconfig().exists());
}
