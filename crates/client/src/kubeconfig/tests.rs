use super::document::{self, CLUSTERS, CURRENT_CONTEXT, USERS};
use super::splice::{Edit, apply};
use super::{Kubeconfig, Login};
use crate::session_key::SessionKey;
use anyhow::Result;
use serde_json::json;
use std::fs;
use std::path::PathBuf;

fn edits() -> [Edit; 2] {
    [
        Edit::Append { list: USERS, value: json!({"name": "me", "z": [1]}) },
        Edit::Set { key: CURRENT_CONTEXT, value: "me".into() },
    ]
}

#[test]
fn every_form_of_file_keeps_its_own_text() {
    for (before, after) in [
        ("", "apiVersion: v1\nkind: Config\nusers:\nNEW\ncurrent-context: NAME\n"),
        ("# mine", "# mine\napiVersion: v1\nkind: Config\nusers:\nNEW\ncurrent-context: NAME\n"),
        ("users: [] # none\ncurrent-context: \"\"  # é\n", "users: # none\nNEW\ncurrent-context: NAME  # é\n"),
        ("current-context:\nusers:\n# end\n", "current-context: NAME\nusers:\nNEW\n# end\n"),
        ("---\nusers: null\nx: ~\n...\n", "---\nusers:\nNEW\nx: ~\ncurrent-context: NAME\n...\n"),
        (
            "users:\n  # é - a\n  - &a\n    name: 'a' # one\n    user:\n\n# next\ncurrent-context: 'a' # two",
            "users:\n  # é - a\n  - &a\n    name: 'a' # one\n    user:\n  - name: NAME\n    z:\n    - 1\n\n# next\ncurrent-context: NAME # two",
        ),
        (
            "users:\n- name: a\n  note: |\n    # text\n\nx: &x {a: 1} # y\ny: *x\n",
            "users:\n- name: a\n  note: |\n    # text\nNEW\n\nx: &x {a: 1} # y\ny: *x\ncurrent-context: NAME\n",
        ),
        ("users: [{name: a} ] # f\n", "users: [{name: a}, {\"name\":\"me\",\"z\":[1]} ] # f\ncurrent-context: NAME\n"),
        (
            "users: []\ncurrent-context: a\nusers:\ncurrent-context: b\n",
            "users: []\ncurrent-context: a\nusers:\nNEW\ncurrent-context: NAME\n",
        ),
        ("users:\n---\nusers: [\n", "users:\nNEW\ncurrent-context: NAME\n---\nusers: [\n"),
        ("users:\n- null\nx: !mine 1\n", "users:\n- null\nNEW\nx: !mine 1\ncurrent-context: NAME\n"),
        ("{}", r#"{"users": [{"name":"me","z":[1]}], "current-context": "me"}"#),
        (
            "{\n\t\"z\": 1.50,\n\t\"users\": [\n\t\t{}\n\t]\n}\n",
            "{\n\t\"z\": 1.50,\n\t\"users\": [\n\t\t{},\n\t\t{\n\t\t  \"name\": \"me\",\n\t\t  \"z\": [\n\t\t    1\n\t\t  ]\n\t\t}\n\t],\n\t\"current-context\": \"me\"\n}\n",
        ),
    ] {
        let after = after.replace("NEW", "- name: NAME\n  z:\n  - 1").replace("NAME", "me");
        assert_eq!(apply(before, &edits()).unwrap(), (after.clone(), true));
        if before.contains('\n') {
            assert_eq!(apply(&before.replace('\n', "\r\n"), &edits()).unwrap(), (after.replace('\n', "\r\n"), true));
        }
    }
}

#[test]
fn a_list_that_is_shared_by_an_alias_is_written_afresh_with_its_meaning() {
    let (text, kept_formatting) = apply("users: &all\n- name: a\ncopy: *all\n", &edits()).unwrap();
    let meant =
        json!({"users": [{"name": "a"}, {"name": "me", "z": [1]}], "copy": [{"name": "a"}], CURRENT_CONTEXT: "me"});
    assert_eq!((document::parse(&text).unwrap(), kept_formatting), (meant, false));
}

#[test]
fn what_is_no_kubeconfig_is_refused_and_never_quoted() {
    for (text, fault) in [
        ("users:\n- name: a\n  token: [hunter2\n", "at line"),
        ("hunter2", "not of kind Config"),
        ("kind: Secret", "not of kind Config"),
        ("users: {a: hunter2}", "users are not a list"),
        (&"[".repeat(100_000), "not valid"),
    ] {
        let message = document::parse(text).unwrap_err().to_string();
        assert!(message.contains(fault) && !message.contains("hunter2"), "{message}");
    }
}

async fn record(paths: &[PathBuf], program: &str) -> Result<String> {
    let server = "https://c.example".to_owned();
    let issuer = "https://i.example".to_owned();
    let key = SessionKey { server, issuer, user: "me".to_owned(), account: None, member: None, folder: None };
    let login = Login { key: &key, program, server_authority: None, issuer_authority: None };
    Ok(Kubeconfig::from_files(paths)?.record(&login, &[]).await?.current)
}

#[cfg(unix)]
#[tokio::test]
async fn entries_of_the_same_name_are_left_alone_and_a_second_login_changes_only_ours() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let paths = ["missing", "link", "other"].map(|name| folder.path().join(name));
    let theirs = "clusters:\n- name: c.example\n  cluster: {server: 'https://c.example'}\n\
                  users:\n- {name: me@c.example, user: {token: t}}\ncontexts:\n- name: me@c.example\n";
    fs::write(&paths[2], theirs).unwrap();
    let real = folder.path().join("real");
    fs::write(&real, "# mine\n").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", &paths[1]).unwrap();

    assert_eq!(record(&paths, "/old").await.unwrap(), "me@c.example-2");
    assert_eq!(fs::read_to_string(&paths[2]).unwrap(), theirs);
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(paths[1].is_symlink() && fs::read_dir(&folder).unwrap().count() == 3);

    // Its owner renames the context, picks a namespace, and puts another file first.
    let edited = fs::read_to_string(&real).unwrap().replace("- context:\n", "- context:\n    namespace: work # here\n");
    let edited = edited.replacen("name: me@c.example-2\nc", "name: work\nc", 1) + "# end\n";
    fs::write(&real, &edited).unwrap();
    fs::write(&paths[0], "current-context: elsewhere\n").unwrap();
    assert_eq!(record(&paths, "/new").await.unwrap(), "work");
    assert_eq!(fs::read_to_string(&real).unwrap(), edited.replace("/old", "/new"));
    assert_eq!(fs::read_to_string(&paths[0]).unwrap(), "current-context: work\n");
}

#[tokio::test]
async fn a_file_keeps_its_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("config")];
    let text = "\u{feff}# é\r\nkind: Config\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for saved in
        [text.into(), text.trim_start_matches('\u{feff}').into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    {
        fs::write(&paths[0], &saved).unwrap();
        record(&paths, "/bin").await.unwrap();
        assert!(fs::read(&paths[0]).unwrap().starts_with(&saved));
        assert_eq!(Kubeconfig::from_files(&paths).unwrap().session_of(None).unwrap().user, "me");
    }
}

#[tokio::test]
async fn kubectls_lock_is_waited_for_and_what_it_wrote_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("config.yaml")];
    let lock = folder.path().join("config.yaml.lock");
    fs::write(&lock, "").unwrap();
    let kubectl = async {
        fs::write(&paths[0], "users:\n- name: theirs\n").unwrap();
        fs::remove_file(&lock).unwrap();
    };
    tokio::join!(biased; record(&paths, "/bin"), kubectl).0.unwrap();
    assert_eq!(Kubeconfig::from_files(&paths).unwrap().entries(USERS).len(), 2);
}

#[tokio::test]
async fn a_hard_link_still_names_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("config")];
    let link = folder.path().join("link");
    record(&paths, &"/long".repeat(10)).await.unwrap();
    fs::hard_link(&paths[0], &link).unwrap();
    for program in ["/short", &"/longer".repeat(10)] {
        record(&paths, program).await.unwrap();
        let linked = document::parse(&fs::read_to_string(&link).unwrap()).unwrap();
        assert_eq!(linked[USERS][0]["user"]["exec"]["command"], program);
    }
}

#[test]
fn thousands_of_entries_may_share_an_anchor_but_aliases_may_not_explode() {
    let shared = format!("x: &a {{token: t}}\nusers:\n{}", "- user: *a\n".repeat(2000));
    assert_eq!(document::parse(&shared).unwrap()[USERS][1999]["user"]["token"], "t");
    let level = |n: u32| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9));
    assert!(document::parse(&format!("a0: &a0 x\n{}", String::from_iter((0..12).map(level)))).is_err());
}

#[test]
fn an_admin_command_gets_one_context_in_its_plainest_form() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["first", "missing", "second"].map(|name| folder.path().join(name));
    fs::write(&paths[0], "current-context: ''\nclusters:\n- cluster: {server: [broken]}\n").unwrap();
    let second = "current-context: work\n\
        contexts: [{name: work, context: {cluster: c, user: u, namespace: ''}}, {name: lost, context: {cluster: x}}]\n\
        clusters: [{name: c, cluster: {server: 'c.example:6443', certificate-authority-data: \"YW\\nJj\\n\"}}]\n\
        users: [{name: u, user: {token: '', client-key: key, exec: {command: ./run, args: [''], env: null}}}]\n";
    fs::write(&paths[2], second).unwrap();
    let kubeconfig = Kubeconfig::from_files(&paths).unwrap();
    let selected = kubeconfig.select(None).unwrap();
    let cluster = json!({"server": "https://c.example:6443", "certificate-authority-data": "YWJj"});
    assert_eq!(selected["clusters"], json!([{"name": "work", "cluster": cluster}]));
    let exec = json!({"command": folder.path().join("run"), "args": [""]});
    assert_eq!(selected[USERS][0]["user"], json!({"client-key": folder.path().join("key"), "exec": exec}));
    assert_eq!(selected["contexts"][0]["context"], json!({"cluster": "work", "user": "work"}));
    for (context, fault) in [("lost", "context lost names no cluster"), ("other", "it has no context other")] {
        assert_eq!(kubeconfig.select(Some(context)).unwrap_err().to_string(), fault);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_access_list_is_kept() {
    const NAME: &str = "system.posix_acl_access";
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("config")];
    record(&paths, "/old").await.unwrap();
    // After the version come the entries for the owner, user 1234, the group, the mask and the others.
    let words: [u32; 11] = [2, 0x6_0001, !0, 0x4_0002, 1234, 0x4, !0, 0x4_0010, !0, 0x20, !0];
    let list = words.map(u32::to_le_bytes).concat();
    rustix::fs::setxattr(&paths[0], NAME, &list, rustix::fs::XattrFlags::empty()).unwrap();
    record(&paths, "/new").await.unwrap();
    assert_eq!(rustix::fs::getxattr(&paths[0], NAME, &mut [0_u8; 64]).unwrap(), list.len());
}

#[tokio::test]
async fn a_hubs_word_on_a_member_changes_nothing_that_the_person_has_confirmed() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("config")];
    record(&paths, "/bin").await.unwrap();
    let read = || Kubeconfig::from_files(&paths).unwrap();
    let origin = portcullis_api::installation::Origin::parse("https://c.example").unwrap();
    let confirmed = read().authorities_of(&origin);

    let (server, user) = ("https://hub.example".to_owned(), "me".to_owned());
    let hub = SessionKey { issuer: server.clone(), server, user, account: None, member: None, folder: None };
    let member = SessionKey { server: origin.url(), member: Some("impostor".to_owned()), ..hub.clone() };
    for _ in 0..2 {
        let login = |key, server_authority| Login { key, program: "/bin", server_authority, issuer_authority: None };
        let contexts = read().record(&login(&hub, None), &[login(&member, Some("its own"))]).await.unwrap();
        assert_eq!(contexts.of_members, ["impostor"]);
    }
    assert_eq!(read().authorities_of(&origin), confirmed);
    let own = read().entry(CLUSTERS, "c.example").unwrap().value.to_string();
    assert!(own.contains("https://i.example") && !own.contains("certificate-authority-data"), "{own}");
}

#[test]
fn many_entries_are_added_in_order_and_in_the_files_own_style() {
    let entries: Vec<_> = (0..4).map(|number| json!({"name": format!("member-{number}")})).collect();
    let append = |value: &serde_json::Value| [USERS, CLUSTERS].map(|list| Edit::Append { list, value: value.clone() });
    let edits: Vec<Edit> = entries.iter().flat_map(append).collect();
    for text in ["", "# mine\r\nusers: []\r\n", "users:\n  - name: a # mine\n", "{\"users\": [{\"name\": \"a\"}]}\n"] {
        let one_by_one = edits.chunks(1).fold(text.to_owned(), |text, edit| apply(&text, edit).unwrap().0);
        assert_eq!(apply(text, &edits).unwrap(), (one_by_one, true), "{text}");
    }
}

#[test]
fn fuzzed_files_change_only_by_what_is_edited() {
    let seeds = [
        "users:\n- name: a # é\n  user:\ncurrent-context: 'a'\n",
        "users: &u [{name: a}]\nx: *u\n---\ny: [\n",
        "x: |\r\n  a\r\nusers: []\r\n...\r\n",
        "{\n \"users\": [\n  {}\n ]\n}",
        "# mine\n",
    ];
    portcullis_fuzz::fuzz_text(200, &seeds, "- |: |\n  |\n---\n|\n...\n|&u |~|users:| # a", |text| {
        let mut expected = document::parse(text).ok()?;
        let Ok((edited, kept_formatting)) = apply(text, &edits()) else { return Some(None) };
        if expected.is_null() {
            expected = json!({"apiVersion": "v1", "kind": "Config"});
        }
        let mut users = expected[USERS].as_array().cloned().unwrap_or_default();
        users.push(json!({"name": "me", "z": [1]}));
        expected[USERS] = users.into();
        expected[CURRENT_CONTEXT] = "me".into();
        assert_eq!(document::parse(&edited).ok(), Some(expected), "{edited:?}");
        let later_documents = document::split(text).1;
        assert!(edited.ends_with(later_documents));
        Some(Some((kept_formatting, later_documents.is_empty(), text.lines().count().min(8))))
    });
}
