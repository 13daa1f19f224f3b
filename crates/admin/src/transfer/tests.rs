use super::history::{History, Journal};
use super::removals::{self, NAME_TAKEN, REMOVED, REVOKED, Revive};
use super::report::{OnConflict, Outcome, Report};
use super::source::{Entries, Source};
use super::{backup, record_plan};
use jiff::Timestamp;
use portcullis_api::{Kind, Object};
use portcullis_store::Entry;
use serde_json::{Value, json};

/// This file never changes, because later releases must be able to read it.
const FORMAT_1: &str = include_str!("../../../portcullis/fixtures/backup-format-1.jsonl");
const NOON: &str = "2026-12-25T12:00:00Z";
const LIST: &str = "apiVersion: v1
items:
- apiVersion: user.openshift.io/v1
  kind: Group
  metadata:
    name: Zoë
  users:
  - nan
  - Infinity
  - no
kind: List
";

fn read(saved: impl AsRef<[u8]>) -> Result<Source, String> {
    let mut source = Source::default();
    super::read::from_bytes(&mut source, saved.as_ref()).map(|()| source).map_err(|error| error.to_string())
}

fn refusal(saved: impl AsRef<[u8]>) -> String {
    read(saved).err().expect("it was accepted")
}

#[test]
fn format_1_opens_whole() {
    let source = read(FORMAT_1).unwrap();
    assert!(source.report.counts.is_empty(), "{:?}", source.report);
    let lines: Vec<Value> = FORMAT_1.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((source.entries.len(), source.settings.len()), (9, 5));
    assert!(source.settings.values().all(|setting| lines.contains(setting)));
    let stored: Vec<Value> =
        lines.iter().filter_map(|line| serde_json::from_str(line["data"].as_str()?).ok()).collect();
    assert!(source.entries.values().all(|entry| stored.contains(&json!(entry.object))));
}

#[test]
fn a_file_cut_anywhere_or_edited_is_refused() {
    let mut saved = Vec::new();
    let mut writer = backup::Writer::start(&mut saved, Timestamp::UNIX_EPOCH).unwrap();
    writer.add(&serde_json::from_str(FORMAT_1.lines().nth(1).unwrap()).unwrap()).unwrap();
    writer.finish().unwrap();
    let json = json!({"apiVersion": "v1", "kind": "List", "items": [user("alice", "1")]}).to_string() + "\n";
    for whole in [&saved, json.as_bytes(), LIST.as_bytes()] {
        assert_eq!(read(whole).unwrap().entries.len(), 1);
        for length in 0..whole.len() - 1 {
            refusal(&whole[..length]);
        }
    }
    assert!(refusal(FORMAT_1.replacen("Alice", "Malice", 1)).contains("checksum"));
    assert!(refusal(FORMAT_1.replacen("\"format\":1", "\"format\":2", 1)).contains("format 2"));
}

#[test]
fn a_foreign_file_is_refused_without_being_quoted() {
    let aliases: String = (1..14).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    for (saved, why) in [
        ("alice:s3cret", "is not a backup"),
        ("apiVersion: v1\nkind: Config\nusers: [s3cret]", "holds no users"),
        ("{\"a\": s3cret}", "malformed at line 1"),
        ("a: [s3cret\nb: }", "well-formed YAML (line"),
        (r#"{"kind": "UserList", "metadata": {"continue": "s3cret"}, "items": []}"#, "only one page"),
        ("apiVersion: v1\nitems: []\nkind: s3cret", "its `kind` is not `List`"),
        ("apiVersion: v1\nitems: [s3cret]\nkind: Li", "truncated"),
        ("\x1f\0s3cret", "compressed"),
        (&"[".repeat(100_000), "well-formed YAML"),
        (&format!("a0: &a0 s3cret\n{aliases}"), "well-formed YAML"),
    ] {
        let message = refusal(saved);
        assert!(message.contains(why) && !message.contains("s3cret"), "{message}");
    }
}

#[test]
fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
    for clean in [FORMAT_1, LIST] {
        let marked = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"));
        for saved in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
            assert_eq!(read(saved).unwrap().entries, read(clean).unwrap().entries);
        }
    }
    let several = read(format!("---\n{LIST}---\n---\n{}\n", user("alice", "1"))).unwrap().entries;
    assert_eq!(json!(several[&(Kind::Group, "Zoë".to_owned())].object)["users"], json!(["nan", "Infinity", "no"]));
    assert_eq!(several.len(), 2);
}

#[test]
fn a_replacement_character_is_text_like_any_other() {
    let clean = LIST.replace("nan", "n\u{fffd}n");
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16).unwrap().entries, read(clean).unwrap().entries);
    assert!(refusal(b"kind: caf\xe9").contains("not text in UTF-8"));
}

fn object(group: &str, kind: &str, name: &str, uid: &str, mut fields: Value) -> Value {
    let metadata = json!({"name": name, "uid": uid, "creationTimestamp": NOON});
    json_patch::merge(
        &mut fields,
        &json!({"apiVersion": format!("{group}.openshift.io/v1"), "kind": kind, "metadata": metadata}),
    );
    fields
}

pub(super) fn user(name: &str, uid: &str) -> Value {
    object("user", "User", name, uid, json!({"groups": null}))
}

pub(super) fn client(name: &str, uid: &str, mut fields: Value) -> Value {
    fields["grantMethod"] = "auto".into();
    object("oauth", "OAuthClient", name, uid, fields)
}

pub(super) fn token(letter: &str, changes: Value) -> Value {
    let mut fields = json!({"clientName": "app", "userName": "alice", "userUID": "1", "scopes": ["user:full"]});
    json_patch::merge(&mut fields, &changes);
    object("oauth", "OAuthAccessToken", &format!("sha256~{}", letter.repeat(43)), letter, fields)
}

pub(super) fn entries(objects: &[Value]) -> Entries {
    read(json!({"kind": "List", "items": objects}).to_string()).unwrap().entries
}

pub(super) fn planned(given: &Entries, here: Entries, on_conflict: OnConflict) -> (Vec<Entry>, Vec<String>) {
    planned_with(given, &here, on_conflict, None, &[])
}

pub(super) fn planned_with(
    given: &Entries,
    here: &Entries,
    on_conflict: OnConflict,
    journal: Option<Journal>,
    revive: &[Revive],
) -> (Vec<Entry>, Vec<String>) {
    let mut report = Report::default();
    let history = History::of(given, here, journal);
    let planner = record_plan::Planner {
        here: here.clone(),
        service_account_uids: Default::default(),
        providers: &Default::default(),
        removals: removals::find(given, here, &history, revive),
        on_conflict,
        now: "2026-12-25T13:00:00Z".parse().unwrap(),
        report: &mut report,
    };
    let writes = planner.plan(given).writes;
    (writes, report.objects.iter().map(|named| format!("{:?} {}: {}", named.outcome, named.kind, named.why)).collect())
}

fn uids(writes: &[Entry]) -> Vec<&str> {
    writes.iter().map(|write| write.object.meta().uid.as_str()).collect()
}

#[test]
fn what_is_invalid_is_named_by_field_and_no_secret_is_shown() {
    let mut unhashed = token("u", json!({}));
    unhashed["metadata"]["name"] = "s3cret".into();
    let objects = [
        user("system:admin", "1"),
        user("bob", "2"),
        user("bob", "3"),
        client("app", "4", json!({"additionalSecrets": "s3cret"})),
        unhashed,
    ];
    let report = read(objects.map(|object| object.to_string()).concat()).unwrap().report;
    let text = report.lines().join("\n");
    assert_eq!(report.total(Outcome::Invalid), 3);
    for part in
        ["metadata.name: must not contain ':'", "given twice", "additionalSecrets has the wrong type", "not a hash"]
    {
        assert!(text.contains(part) && !json!(report).to_string().contains("s3cret"), "{text}");
    }
}

#[test]
fn tokens_come_last_bound_to_the_client_here_and_dead_ones_stay_behind() {
    let mut given = entries(&[
        token("a", json!({"authorizeToken": "sha256~spent", "expiresIn": 3601})),
        token("b", json!({"expiresIn": 3600})),
        token("c", json!({"userUID": "earlier"})),
        token("d", json!({"clientName": "gone"})),
        token("e", json!({})),
        client("app", "theirs", json!({})),
        user("alice", "1"),
    ]);
    given.last_entry().unwrap().get_mut().object.bind_to_client("an earlier app");
    let (writes, named) = planned(&given, entries(&[client("app", "ours", json!({}))]), OnConflict::Refuse);
    assert_eq!(uids(&writes), ["1", "a"]);
    assert!(writes[1].object.client_uid() == "ours" && !json!(writes[1].object).to_string().contains("spent"));
    let reasons = [
        "it has expired",
        "its User does not exist here under the same UID",
        "its client is gone",
        "its client is gone",
    ];
    assert_eq!(named, reasons.map(|why| format!("Skipped OAuthAccessToken: {why}")));
}

#[test]
fn keeping_a_namesake_leaves_out_the_other_users_identity_and_tokens() {
    let fields = json!({"providerName": "idp", "providerUserName": "alice", "user": {"name": "alice", "uid": "1"}});
    let app = client("app", "5", json!({}));
    let given = entries(&[
        user("alice", "1"),
        object("user", "Identity", "idp:alice", "3", fields),
        app.clone(),
        token("a", json!({})),
    ]);
    let plan = |policy| planned(&given, entries(&[user("alice", "2"), app.clone()]), policy);
    assert_eq!(plan(OnConflict::Refuse).1, ["Conflict User: it differs in metadata.uid"]);
    assert_eq!(plan(OnConflict::Keep).0, []);
    assert_eq!(plan(OnConflict::Overwrite).0.len(), 3);
}

#[test]
fn a_token_that_was_used_or_revoked_here_is_never_turned_back() {
    let alice = user("alice", "1");
    let app = client("app", "2", json!({}));
    let with_timeout = |seconds| {
        let tokens = ["a", "b"].map(|letter| token(letter, json!({"inactivityTimeoutSeconds": seconds})));
        entries(&[[alice.clone(), app.clone()], tokens].concat())
    };
    let mut here = with_timeout(9000);
    here.last_entry().unwrap().get_mut().tombstone = true;
    let (writes, named) = planned(&with_timeout(300), here, OnConflict::Overwrite);
    assert_eq!((writes, named), (vec![], vec![format!("Skipped OAuthAccessToken: {REVOKED}")]));
}

#[test]
fn a_default_client_gives_only_its_token_lifetimes() {
    let default = |uid: &str, seconds: Option<i32>| {
        let fields = json!({"redirectURIs": [format!("https://{uid}.example")], "accessTokenMaxAgeSeconds": seconds});
        entries(&[client("openshift-challenging-client", uid, fields)])
    };
    let plan = |theirs, ours| planned(&default("theirs", theirs), default("ours", ours), OnConflict::Refuse);
    assert_eq!(plan(None, Some(60)), (vec![], vec![]));
    assert_eq!(plan(Some(60), None).0, Vec::from_iter(default("ours", Some(60)).into_values()));
    assert_eq!(plan(Some(60), Some(90)).1, ["Conflict OAuthClient: it differs in accessTokenMaxAgeSeconds"]);
}

#[test]
fn a_clusters_own_past_brings_back_only_what_a_flag_asks_for() {
    let kept = [user("bob", "2"), client("app", "3", json!({}))];
    let team = object("user", "Group", "team", "4", json!({"users": ["alice", "bob"]}));
    let given = entries(&[kept.as_slice(), &[user("alice", "1"), team, token("a", json!({}))]].concat());
    let plan = |here: &[Value], revive: &[Revive]| {
        planned_with(&given, &entries(&[&kept, here].concat()), OnConflict::Overwrite, None, revive)
    };

    let (writes, named) = plan(&[], &[]);
    assert_eq!(uids(&writes), ["4"]);
    assert_eq!(json!(writes[0].object)["users"], json!(["bob"]));
    assert_eq!(named[0], format!("Skipped User: {REMOVED}"));
    assert_eq!(uids(&plan(&[], &[Revive::Tokens]).0), ["4"]);
    assert_eq!(uids(&plan(&[], &[Revive::Users]).0), ["1", "4"]);
    assert_eq!(uids(&plan(&[], &[Revive::Users, Revive::Tokens]).0), ["1", "4", "a"]);

    let (writes, named) = plan(&[user("alice", "a namesake")], &[Revive::Users, Revive::Tokens]);
    assert_eq!(
        json!(writes.iter().map(|write| json!(write.object)["users"].take()).collect::<Vec<_>>()),
        json!([["bob"]])
    );
    assert_eq!(named[0], format!("Skipped User: {NAME_TAKEN}"));
}

#[test]
fn someone_whom_the_source_removed_is_shut_out_even_after_logging_in_here() {
    let removed = json!({"metadata": {"name": "alice", "uid": "9"}, "cause": "Removed", "identities": ["corp:1"]});
    let entry = Entry { object: Object::decode(Kind::RemovedUser, removed).unwrap(), tombstone: false };
    let given = Entries::from([((Kind::RemovedUser, "alice".to_owned()), entry)]);
    let plan = |identity: &str| {
        let holder = object("user", "User", "alice", "2", json!({"identities": [identity]}));
        planned(&given, entries(&[holder]), OnConflict::Refuse)
    };
    assert_eq!(uids(&plan("corp:1").0), ["9"]);
    assert_eq!(plan("corp:2").1, ["Skipped RemovedUser: the name is in use here"]);
}

#[test]
fn another_clusters_tokens_are_imported_once_however_far_the_first_run_came() {
    let owners = [user("alice", "1"), client("app", "2", json!({}))];
    let given = entries(&[owners.as_slice(), &["a", "b"].map(|letter| token(letter, json!({})))].concat());
    let saved_at = NOON.parse::<Timestamp>().unwrap().as_second();
    let after = |written: usize| {
        let mut journal = Journal::default();
        journal.advance(saved_at, given.values().take(written).map(|entry| &entry.object));
        // The cluster has no token by now, so any that was written has been revoked.
        planned_with(&given, &entries(&owners), OnConflict::Refuse, Some(journal), &[]).0
    };
    assert_eq!(uids(&after(2)), ["a", "b"]);
    assert_eq!(uids(&after(3)), ["b"]);
    assert_eq!(after(4), []);
}

#[test]
fn fuzzed_journals_survive_a_round_trip_and_forget_nothing_as_an_import_goes_on() {
    let users = ["alice", "bob", "carol"]
        .map(|name| Object::decode(Kind::User, object("user", "User", name, name, json!({}))).unwrap());
    let noon = NOON.parse::<Timestamp>().unwrap().as_second();
    let [mut interrupted, mut finished] = [Journal::default(), Journal::default()];
    interrupted.advance(noon, users.iter().take(2));
    finished.finish(noon, &[Kind::User].into());
    finished.postpone(Kind::User.name(), "bob");
    let seeds = [interrupted, finished].map(|journal| serde_json::to_vec(&journal).unwrap());
    let imported = |journal: &Journal| users.each_ref().map(|user| History::Foreign(journal.clone()).was_here(user));
    portcullis_fuzz::fuzz(3000, &seeds, "9|z|User|Group|null", |bytes| {
        let mut journal: Journal = serde_json::from_slice(bytes).ok()?;
        assert_eq!(serde_json::from_value::<Journal>(json!(journal)).unwrap(), journal);
        let before = imported(&journal);
        journal.advance(noon, users.iter().take(1));
        journal.finish(noon - 1, &[Kind::User].into());
        let after = imported(&journal);
        assert!(after[0] && before.into_iter().zip(after).all(|(before, after)| after || !before));
        Some(before)
    });
}

#[test]
fn fuzzed_backups_open_only_with_their_objects_unaltered() {
    let objects = [json!({"name": "alice"}), json!({"name": "Zoë"})];
    let mut saved = Vec::new();
    let mut writer = backup::Writer::start(&mut saved, Timestamp::UNIX_EPOCH).unwrap();
    objects.iter().try_for_each(|object| writer.add(object)).unwrap();
    writer.finish().unwrap();
    portcullis_fuzz::fuzz_text(2000, &[&String::from_utf8(saved).unwrap()], "{}\n|\r\n|2", |text| {
        let opened = backup::open(text).map_err(|error| error.to_string())?;
        let Some((time, read)) = opened else { return Ok(false) };
        assert_eq!(time, Timestamp::UNIX_EPOCH);
        assert_eq!(read.map(Result::unwrap).collect::<Vec<_>>(), objects);
        Ok::<_, String>(true)
    });
}
