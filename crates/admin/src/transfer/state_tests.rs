//! What an import does with people's state, grants and the history.

use super::history::Journal;
use super::record_plan::{SESSIONS_ENDED, groups_to_write_first};
use super::removals::{REMOVED, Revive};
use super::report::OnConflict;
use super::source::{self, Entries, Source};
use super::tests::{client, entries, planned, planned_with, token, user};
use portcullis_api::access_settings::Mfa;
use portcullis_api::{Kind, Object};
use portcullis_store::Entry;
use serde_json::{Value, json};

const NOON: &str = "2026-12-25T12:00:00Z";
const NOON_SECOND: i64 = 1_798_200_000;
const EVERYTHING: [Revive; 3] = [Revive::Users, Revive::Passwords, Revive::Tokens];

fn record(kind: Kind, name: &str, uid: &str, mut fields: Value) -> Entry {
    fields["metadata"] = json!({"name": name, "uid": uid, "creationTimestamp": NOON});
    Entry { object: Object::decode(kind, fields).unwrap(), tombstone: false }
}

fn state(uid: &str, changes: Value) -> Entry {
    let mut fields = json!({"userUID": "1"});
    json_patch::merge(&mut fields, &changes);
    record(Kind::UserState, "alice", uid, fields)
}

fn grant(phase: &str) -> Entry {
    record(Kind::AccessGrant, "abc", "g", json!({"user": "alice", "userUID": "1", "group": "admins", "phase": phase}))
}

fn totp(id: &str, last_step: u64) -> Value {
    json!([{"id": id, "name": "phone", "createdAt": NOON, "type": "totp", "sealedSecret": "s", "lastStep": last_step}])
}

fn with(objects: &[Value], records: &[Entry]) -> Entries {
    let mut all = entries(&[objects, &[client("app", "2", json!({}))]].concat());
    all.extend(records.iter().map(|entry| (source::key(&entry.object), entry.clone())));
    all
}

fn with_alice(records: &[Entry]) -> Entries {
    with(&[user("alice", "1")], records)
}

fn kinds(writes: &[Entry]) -> Vec<Kind> {
    writes.iter().map(|write| write.object.kind()).collect()
}

#[test]
fn a_new_cluster_gets_the_state_before_the_user_and_only_tokens_from_after_a_revocation() {
    let tokens = [token("a", json!({})), token("b", json!({"source": {"revocations": 1}}))];
    let records = [state("s", json!({"revocations": 1, "recoveryCodes": ["hash"]})), grant("active")];
    let given = with(&[&[user("alice", "1")], tokens.as_slice()].concat(), &records);
    let (writes, named) = planned(&given, with(&[], &[]), OnConflict::Refuse);
    assert_eq!(kinds(&writes), [Kind::UserState, Kind::User, Kind::OAuthAccessToken, Kind::AccessGrant]);
    assert_eq!((&writes[0], writes[2].object.meta().uid.as_str()), (&records[0], "b"));
    assert_eq!(named, [format!("Skipped OAuthAccessToken: {SESSIONS_ENDED}")]);
}

#[test]
fn no_flag_turns_back_a_state_or_a_grant_or_revives_a_revoked_login() {
    let backed_up = state("s", json!({"factors": totp("f", 5), "recoveryCodes": ["spent"], "invitation": {}}));
    let given = with(&[user("alice", "1"), token("a", json!({}))], &[backed_up, grant("active")]);
    for state_here in [
        json!({"factors": totp("f", 9), "revocations": 1, "suspension": {"at": NOON}}),
        json!({"factors": totp("other", 1), "revocations": 2}),
        // The token's cluster can have come to the same count by itself.
        json!({"factors": totp("f", 9), "revokedAt": NOON_SECOND + 1}),
    ] {
        for grants_here in [vec![grant("ended")], vec![]] {
            let here = with_alice(&[vec![state("s", state_here.clone())], grants_here].concat());
            assert_eq!(planned_with(&given, &here, OnConflict::Overwrite, None, &EVERYTHING).0, [], "{state_here}");
        }
    }
}

#[test]
fn a_later_suspension_or_end_in_the_source_is_taken_and_a_lifted_one_is_not() {
    let suspended =
        state("s", json!({"suspension": {"by": "bob", "at": NOON}, "revocations": 1, "revokedAt": NOON_SECOND}));
    let given = with_alice(&[suspended, grant("ended")]);
    let here =
        with_alice(&[state("s", json!({"factors": totp("f", 9), "revokedAt": NOON_SECOND + 5})), grant("active")]);
    let (writes, _) = planned(&given, here, OnConflict::Refuse);
    let [state_written, grant_written] = [0, 1].map(|position| json!(writes[position].object));
    assert_eq!(json!([state_written["suspension"]["by"], state_written["revocations"]]), json!(["bob", 1]));
    assert_eq!((&state_written["factors"], &grant_written["phase"]), (&totp("f", 9), &json!("ended")));

    let enabled = with_alice(&[state("s", json!({"revocations": 1, "enabledAt": NOON_SECOND})), grant("ended")]);
    let (writes, named) = planned(&given, enabled, OnConflict::Overwrite);
    assert_eq!(
        (writes, named),
        (vec![], vec!["Kept UserState: its factors, password or suspension differ here".into()])
    );
}

#[test]
fn a_removed_persons_state_and_grants_stay_out_and_their_revival_brings_nothing_that_works_once() {
    let backed_up = state("s", json!({"factors": totp("f", 5), "recoveryCodes": ["spent"], "invitation": {}}));
    let given = with(&[user("alice", "1"), user("bob", "3")], &[backed_up, grant("active")]);
    let plan = |records: &[Entry], revive: &[Revive]| {
        planned_with(&given, &with(&[user("bob", "3")], records), OnConflict::Overwrite, None, revive)
    };
    let (writes, named) = plan(&[], &[]);
    assert_eq!(writes, []);
    assert_eq!(named, ["UserState", "User", "AccessGrant"].map(|kind| format!("Skipped {kind}: {REMOVED}")));

    for left_over in [vec![], vec![grant("active")]] {
        let (writes, named) = plan(&left_over, &[Revive::Users]);
        assert_eq!(kinds(&writes), [Kind::UserState, Kind::User]);
        assert_eq!(writes[0], state("s", json!({"factors": totp("f", 5)})));
        assert_eq!(named, ["Skipped AccessGrant: it has ended here"]);
    }
}

#[test]
fn a_state_that_began_here_is_a_conflict_and_neither_choice_loses_a_suspension() {
    let plan = |theirs: Value, ours: Value, policy| {
        let [given, here] = [state("theirs", theirs), state("ours", ours)].map(|state| with_alice(&[state]));
        let (writes, named) = planned_with(&given, &here, policy, Some(Journal::default()), &[]);
        (json!(writes[0].object), named)
    };
    let [suspended, enrolled] =
        [json!({"suspension": {"by": "bob"}, "revocations": 3}), json!({"factors": totp("f", 5)})];
    let (_, named) = plan(suspended.clone(), enrolled.clone(), OnConflict::Refuse);
    assert_eq!(named, ["Conflict UserState: the name has a state of its own here"]);
    for (written, revocations) in [
        (plan(enrolled.clone(), suspended.clone(), OnConflict::Overwrite).0, 4),
        (plan(suspended, enrolled, OnConflict::Keep).0, 1),
    ] {
        let kept = json!([written["suspension"]["by"], written["factors"], written["revocations"]]);
        assert_eq!(kept, json!(["bob", totp("f", 5), revocations]));
    }
}

#[test]
fn the_state_that_loses_a_conflict_still_gives_its_factor_and_its_chosen_password() {
    let passwords = json!([{"identity": "file:alice", "replaces": "leaked", "hash": "chosen"}]);
    let guarded = json!({"factors": totp("f", 5), "passwords": passwords});
    let bare = json!({"revocations": 1});
    for (theirs, ours, policy) in [(&bare, &guarded, OnConflict::Overwrite), (&guarded, &bare, OnConflict::Keep)] {
        let [given, here] =
            [state("theirs", theirs.clone()), state("ours", ours.clone())].map(|state| with_alice(&[state]));
        let written = json!(planned_with(&given, &here, policy, Some(Journal::default()), &[]).0[0].object);
        assert_eq!([&written["factors"], &written["passwords"]], [&totp("f", 5), &passwords]);
    }
}

#[test]
fn a_user_and_their_state_come_together_or_not_at_all() {
    let given = with_alice(&[state("s", json!({"factors": totp("f", 5)})), grant("active")]);
    let namesakes_state = state("theirs", json!({"userUID": "9"}));
    let namesake = with(&[user("alice", "9")], std::slice::from_ref(&namesakes_state));
    let (writes, named) = planned(&given, namesake.clone(), OnConflict::Keep);
    assert!(writes.is_empty() && named[0].starts_with("Invalid UserState: someone else has the name"), "{named:?}");
    let all = [Kind::UserState, Kind::User, Kind::AccessGrant];
    assert_eq!(kinds(&planned(&given, namesake, OnConflict::Overwrite).0), all);
    assert_eq!(kinds(&planned(&given, with(&[], &[namesakes_state]), OnConflict::Keep).0), all);
}

#[test]
fn a_user_whose_state_is_damaged_comes_disabled() {
    let mut source = Source::default();
    source.add(user("alice", "1"));
    let mut damaged = state("s", json!({})).to_record().unwrap();
    damaged["data"] = json!("{");
    source.add_record(&damaged);
    source.suspend_users_with_damaged_state();
    let (writes, _) = planned(&source.entries, Entries::new(), OnConflict::Refuse);
    assert_eq!(kinds(&writes), [Kind::UserState, Kind::User]);
    assert_eq!(json!(writes[0].object)["suspension"]["by"], "import");
}

#[test]
fn the_history_gains_what_it_lacks_and_none_of_its_records_is_changed() {
    let history = |name: &str, events: &[&str]| {
        let changes: Vec<_> = events.iter().map(|event| json!({"time": NOON, "event": event})).collect();
        record(Kind::History, name, "h", json!({"changes": changes}))
    };
    let given = with(&[], &[history("monday", &["a"]), history("tuesday", &["b", "c"]), history("batch-1", &["d"])]);
    let mut here = with(&[], &[history("tuesday", &["c", "d", "e"])]);
    let (writes, named) = planned(&given, here.clone(), OnConflict::Refuse);
    let batch = writes[1].object.name();
    assert!(batch.starts_with("batch-") && named.is_empty(), "{batch} {named:?}");
    assert_eq!(writes, [history("monday", &["a"]), history(batch, &["b"])]);
    here.extend(writes.into_iter().map(|entry| (source::key(&entry.object), entry)));
    assert_eq!(planned(&given, here, OnConflict::Refuse).0, []);
}

#[test]
fn a_group_that_needs_a_factor_comes_first_unless_a_namesake_could_gain_it() {
    let group = |name: &str, member: &str| record(Kind::Group, name, name, json!({"users": [member]}));
    let writes = [group("admins", "bob"), group("leads", "alice"), group("staff", "bob")];
    let mfa = Mfa { required: false, groups: vec!["admins".to_owned(), "leads".to_owned()] };
    assert_eq!(Vec::from_iter(groups_to_write_first(&writes, &mfa, &with(&[], &[]))), ["admins", "leads"]);
    assert_eq!(Vec::from_iter(groups_to_write_first(&writes, &mfa, &with_alice(&[]))), ["admins"]);
}
