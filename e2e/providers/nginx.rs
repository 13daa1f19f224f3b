//! BasicAuth and RequestHeader, with real nginx.

use super::peer::{CA, authority, client_pair, folder, listens, save};
use super::stage::Stage;
use crate::harness::*;
use portcullis_pki::certificate::KeyedCertificate;
use serde_json::json;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Serves `locations` to whoever has a password in its file. Returns its URL.
async fn nginx(folder: &Path, locations: &str) -> (Daemon, String) {
    let port = free_port();
    fs::write(folder.join("accounts"), ["basil", "hedda"].map(|name| htpasswd_line("-m", name)).concat()).unwrap();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path temp;"));
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; {}
          server {{
            listen 127.0.0.1:{port} ssl; ssl_certificate server.crt; ssl_certificate_key server.key;
            auth_basic staff; auth_basic_user_file accounts;
            {locations}
        }} }}",
        temporary.concat()
    );
    fs::write(folder.join("nginx.conf"), config).unwrap();
    let command = ["/usr/sbin/nginx", "-e", "stderr", "-c", "nginx.conf", "-p", folder.to_str().unwrap()];
    let mut nginx = Daemon::start(folder, "nginx", &command);
    listens(&mut nginx, port).await;
    (nginx, format!("https://127.0.0.1:{port}"))
}

#[tokio::test]
async fn basic_auth_takes_only_a_200_that_names_the_account() {
    // `return` alone would answer before the password is checked.
    let locations = r#"ssl_client_certificate ca.crt; ssl_verify_client on;
        location /good { try_files /none @good; }
        location @good { return 200 '{"sub": "id-$remote_user", "preferred_username": "$remote_user", "Name": "B"}'; }
        location /error { return 200 '{"sub": "x", "error": "the database is away"}'; }
        location /nameless { return 200 '<html>Welcome</html>'; }
        location /moved { return 302 /good; }"#;
    let (_nginx, url) = nginx(&folder("basic-auth"), locations).await;
    let provider = |name: &str, path: &str, pair: &str| {
        format!(
            "
  - name: {name}
    type: BasicAuth
    basicAuth:
      url: {url}/{path}
      ca: {{name: provider-ca}}
      tlsClientCert: {{name: '{pair}'}}
      tlsClientKey: {{name: '{pair}'}}"
        )
    };
    // One file holds both the certificate and the key, with no newline between them.
    let (stage, pair) = (Stage::take().await, client_pair(&CA, "portcullis"));
    let joined = format!("{}{}", pair.certificate.trim_end(), pair.key);
    stage.secret("joined", json!({"tls.crt": joined, "tls.key": joined})).await;
    let others = ["error", "nameless", "moved"].map(|path| provider(path, path, "client-pair")).concat();
    stage.configure(&(provider("basic", "good", "joined") + &others + &provider("bare", "good", "")), json!({})).await;

    assert_eq!(stage.oc_whoami("basil").ok(), "basil");
    assert_eq!(stage.identity("basic:id-basil").await.1, json!({"name": "B", "preferred_username": "basil"}));
    for (name, password) in [("basil", "wrong"), ("basil", ""), ("nobody", PASSWORD)] {
        stage.password("basic", name, password).await.asks_again();
    }
    for (idp, cause) in [
        ("error", "the database is away"),
        ("nameless", "is not JSON with a string in sub"),
        ("moved", "redirects are not followed"),
        ("bare", "answered 400"),
    ] {
        stage.fails_because(cause, stage.password(idp, "basil", PASSWORD)).await;
    }

    for (key, fault) in [("junk", "joined, key tls.key: "), (&CA.key, "it is not a usable key for the certificate")] {
        stage.secret("joined", json!({"tls.crt": pair.certificate, "tls.key": key})).await;
        stage.blames("basic", fault).await;
        assert_eq!(stage.log_in("basic", "basil").await.user, "basil");
    }
    stage.leaks_no_secret();
}

/// Makes a certificate as admins do, with `openssl req -x509`. It signs itself unless `options` name a CA.
fn made_by_openssl(folder: &Path, subject: &str, options: &str) -> KeyedCertificate {
    let request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout new.key -out new.crt -subj";
    let arguments = request.split(' ').chain([subject]).chain(options.split_whitespace());
    run(Command::new("openssl").args(arguments).current_dir(folder), "").ok();
    let read = |file| fs::read_to_string(folder.join(file)).unwrap();
    KeyedCertificate { certificate: read("new.crt"), key: read("new.key") }
}

#[tokio::test]
async fn request_headers_count_only_with_the_proxys_certificate() {
    let (stage, folder) = (Stage::take().await, folder("request-header"));
    let proxy = client_pair(&CA, "front-proxy");
    save(&folder, "proxy", &proxy);
    let locations = format!(
        "location /sso/ {{
           proxy_pass {}/; proxy_ssl_certificate proxy.crt; proxy_ssl_certificate_key proxy.key;
           proxy_set_header X-Remote-User $remote_user; proxy_set_header X-Remote-Email $remote_user@example.com;
         }}",
        stage.text("issuer")
    );
    let (_nginx, url) = nginx(&folder, &locations).await;
    const LEAF: &str = "-addext basicConstraints=critical,CA:FALSE";
    let nameless = made_by_openssl(&folder, "/O=proxies", &format!("{LEAF} -CA ca.crt -CAkey ca.key"));
    let [own_authority, own_leaf, lookalike] = ["", LEAF, ""].map(|it| made_by_openssl(&folder, "/CN=front-proxy", it));
    stage.config_map("own-authority", json!({"ca.crt": own_authority.certificate})).await;
    stage.config_map("own-leaf", json!({"ca.crt": own_leaf.certificate})).await;
    let mut providers = format!(
        "
  - name: proxy
    type: RequestHeader
    requestHeader:
      challengeURL: {url}/sso/oauth/authorize?${{query}}
      loginURL: {url}/sso/oauth/authorize?${{query}}
      ca: {{name: provider-ca}}
      clientCommonNames: [front-proxy]
      headers: [X-Other-User, X-Remote-User]
      emailHeaders: [X-Remote-Email]"
    );
    for ca in ["provider-ca", "own-authority", "own-leaf"] {
        let settings = format!("{{ca: {{name: {ca}}}, headers: [X-Any-User]}}");
        providers +=
            &format!("\n  - {{name: {ca}, mappingMethod: add, type: RequestHeader, requestHeader: {settings}}}");
    }
    stage.configure(&providers, json!({})).await;

    assert_eq!(stage.oc_whoami("hedda").ok(), "hedda");
    assert_eq!(stage.identity("proxy:hedda").await, (json!("hedda"), json!({"email": "hedda@example.com"})));
    let at_proxy = stage.anonymous().get(stage.start_url("proxy")).answer().await;
    let as_hedda = |password| stage.visitor(None).get(at_proxy.location()).basic_auth("hedda", Some(password));
    as_hedda("wrong").answer().await.expect(401);
    assert_eq!(stage.session(as_hedda(PASSWORD).header("x-remote-user", "root").answer().await).await.user, "hedda");

    let is_believed = async |pair: Option<&KeyedCertificate>, header: &str, names: &[&str]| {
        let request = stage.visitor(pair).get(stage.start_url("proxy"));
        let answer = names.iter().fold(request, |request, name| request.header(header, *name)).answer().await;
        assert!(answer.location().starts_with(&url) || parameter(answer.location(), "code").is_some(), "{answer:#?}");
        !answer.location().starts_with(&url)
    };
    let (misnamed, foreign) = (client_pair(&CA, "printer"), client_pair(&authority("providers"), "front-proxy"));
    assert!(is_believed(Some(&proxy), "x-remote-user", &["hedda"]).await);
    for pair in [None, Some(&misnamed), Some(&foreign), Some(&nameless), Some(&own_leaf), Some(&lookalike)] {
        assert!(!is_believed(pair, "x-remote-user", &["root"]).await);
    }
    for names in [&["root", "hedda"][..], &[""], &[]] {
        assert!(!is_believed(Some(&proxy), "x-remote-user", names).await);
    }
    for pair in [None, Some(&foreign), Some(&lookalike)] {
        assert!(!is_believed(pair, "x-any-user", &["root"]).await);
    }
    stage.get(&format!("{USER_API}/users/root")).await.expect(404);
    for pair in [&nameless, &own_authority, &own_leaf] {
        assert!(is_believed(Some(pair), "x-any-user", &["anya"]).await);
    }
    assert_eq!(
        stage.user("anya").await["identities"],
        json!(["provider-ca:anya", "own-authority:anya", "own-leaf:anya"])
    );
    a_version_1_certificate_is_refused_and_explained(&stage, &folder, &providers).await;
}

async fn a_version_1_certificate_is_refused_and_explained(stage: &Stage, folder: &Path, providers: &str) {
    let run_line = |program: &str, line: &str| run(Command::new(program).args(line.split(' ')).current_dir(folder), "");
    run_line("openssl", "req -new -key proxy.key -subj /CN=front-proxy -out old.csr").ok();
    run_line("openssl", "x509 -req -in old.csr -CA ca.crt -CAkey ca.key -out old.crt").ok();
    assert!(run_line("openssl", "x509 -text -in old.crt").ok().contains("Version: 1 "));
    let request = format!("--noproxy * --cacert {} --key proxy.key {}/livez", stage.text("ca"), stage.text("issuer"));
    assert_eq!(run_line("curl", &format!("--cert proxy.crt {request}")).ok(), "ok");
    assert_ne!(run_line("curl", &format!("--cert old.crt {request}")).code, Some(0));
    eventually("the log says why", async || stage.logs().contains("reissue a version 1 certificate")).await;

    let read = |file| fs::read_to_string(folder.join(file)).unwrap();
    stage.secret("old-pair", json!({"tls.crt": read("old.crt"), "tls.key": read("proxy.key")})).await;
    let pair = "tlsClientCert: {name: old-pair}, tlsClientKey: {name: old-pair}";
    let ours = format!("{{name: ours, type: BasicAuth, basicAuth: {{url: '{}', {pair}}}}}", stage.text("issuer"));
    stage.list(&format!("{providers}\n  - {ours}")).await;
    stage.blames("ours", "it must be X.509 version 3").await;
}
