//! Logins, factors, grants, suspensions and the tokens of members, while replicas, API servers and etcd's members are
//! killed, paused and cut off, and clocks jump. `PORTCULLIS_FAULTS` and `PORTCULLIS_SEED` choose the length and the schedule.

mod access;
mod clients;
pub mod etcd;
mod history;
mod network;
mod rig;
mod timeline;

use crate::harness::*;
use access::Access;
use clients::Clients;
use fastrand::Rng;
use futures::future::join_all;
use history::{Event, Outcome, Request};
use rig::{COPIES, Clusters, MEMBERS, Rig};
use rustix::process::Signal;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};
use timeline::Timeline;

const PEOPLE: usize = 8;
const LIVES_AT_ONCE: usize = 3;
/// Longer than a member may answer on the word of a replica that has no proof that it is current.
const LONG_FAULT: Duration = Duration::from_secs(28);
/// Two clocks that jump this far in opposite directions still agree to within the two minutes that the manual asks for.
const JUMP_SECONDS: i8 = 45;
const ROUNDS_PER_LONG_FAULT: usize = 8;
const RECOVERY_SECONDS: u64 = 2 * PATIENCE;

/// In the order in which a round applies them: etcd can be filled only while it works.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    FillEtcd,
    Kill(String),
    Pause(String),
    Isolate(String),
    /// The clock jumps by this many seconds, and at the end of the round it jumps back.
    JumpClock(String, i8),
    CompactEtcd,
}

/// Rounds of up to four faults at once. Each 17 faults have one of every kind.
fn schedule(random: &mut Rng, count: usize) -> Vec<Vec<Fault>> {
    let mut rounds: Vec<Vec<Fault>> = Vec::new();
    while rounds.iter().map(Vec::len).sum::<usize>() < count {
        let mut deck = vec![Fault::FillEtcd, Fault::CompactEtcd];
        for tier in ["server", "apiserver", "etcd"] {
            let mut copies: [_; COPIES] = std::array::from_fn(|copy| format!("{tier}-{copy}"));
            random.shuffle(&mut copies);
            let [first, second, third] = copies;
            deck.extend([Fault::Kill(first), Fault::Pause(second), Fault::Isolate(third)]);
        }
        let mut members = MEMBERS.map(str::to_owned);
        random.shuffle(&mut members);
        let [first, second] = members;
        let jump = if random.bool() { JUMP_SECONDS } else { -JUMP_SECONDS };
        deck.extend([
            Fault::Kill(first.clone()),
            Fault::Isolate(first),
            Fault::Pause(second.clone()),
            Fault::JumpClock(second, jump),
        ]);
        let replica = random.usize(..COPIES);
        for (replica, jump) in [(replica, JUMP_SECONDS), ((replica + 1) % COPIES, -JUMP_SECONDS)] {
            deck.push(Fault::JumpClock(format!("server-{replica}"), jump));
        }
        random.shuffle(&mut deck);
        while !deck.is_empty() {
            let mut round: Vec<_> = deck.drain(..random.usize(3..=4).min(deck.len())).collect();
            round.sort();
            rounds.push(round);
        }
    }
    rounds
}

async fn suffer(rig: &mut Rig<'_>, round: &[Fault], length: Duration) {
    for fault in round {
        match fault {
            Fault::FillEtcd => rig.etcd.fill().await,
            Fault::Kill(name) => rig.kill(name),
            Fault::Pause(name) => rig.daemon(name).signal(Signal::STOP),
            Fault::Isolate(name) => rig.network.set_isolated(name, true),
            Fault::JumpClock(name, seconds) => rig.set_clock_offset(name, *seconds),
            Fault::CompactEtcd => {}
        }
    }
    tokio::time::sleep(length).await;
    // etcd returns first, and is compacted while the others are still away, so that their watches expire.
    for is_etcds_turn in [true, false] {
        let is_due = |name: &str| name.starts_with("etcd") == is_etcds_turn;
        for fault in round {
            match fault {
                Fault::Kill(name) if is_due(name) => rig.start(name),
                Fault::Pause(name) if is_due(name) => rig.daemon(name).signal(Signal::CONT),
                Fault::Isolate(name) if is_due(name) => rig.network.set_isolated(name, false),
                Fault::JumpClock(name, _) if is_due(name) => rig.set_clock_offset(name, 0),
                Fault::CompactEtcd if is_etcds_turn => rig.etcd.compact().await,
                _ => {}
            }
        }
    }
    if round.contains(&Fault::FillEtcd) {
        rig.etcd.make_room().await;
    }
}

/// Returns how long it took until a login worked at every replica.
async fn recover(rig: &mut Rig<'_>, clients: &Clients<'_>) -> Duration {
    let started = Instant::now();
    let rig = RefCell::new(rig);
    let works_at = async |replica| {
        within(RECOVERY_SECONDS, &format!("server-{replica} recovers"), async || {
            rig.borrow_mut().restart_exited_api_servers();
            clients.all_works_at(replica).await
        })
        .await;
    };
    join_all((0..COPIES).map(works_at)).await;
    started.elapsed()
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn nothing_acknowledged_is_lost_and_nothing_revoked_returns_under_faults() {
    let mut random = Rng::with_seed(setting("PORTCULLIS_SEED", 1));
    let rounds = schedule(&mut random, setting("PORTCULLIS_FAULTS", 17).try_into().unwrap());
    let clusters = Clusters::start().await;
    let (cluster, timeline, next_account) = (&clusters.hub, Timeline::new(), Cell::new(0));
    let mut rig = Rig::take_over(&clusters).await;
    let clients = Clients::new(cluster, &timeline);
    let access = Access::new(&clusters, &timeline, &next_account);
    clocks_can_be_set(&rig, cluster).await;
    recover(&mut rig, &clients).await;

    let (people_go_on, lives_go_on, mut recoveries) = (Cell::new(true), Cell::new(true), Vec::new());
    access.set_deadline(clients::DEADLINE);
    let people = join_all((0..PEOPLE).map(|_| clients.be_a_person(random.fork(), &people_go_on)));
    let lives = join_all((0..LIVES_AT_ONCE).map(|_| access.keep_living(random.fork(), &lives_go_on)));
    let repeats = join_all((0..2).map(|_| access.keep_trying_old_access(random.fork(), &lives_go_on)));
    let storm = async {
        for (number, round) in rounds.iter().enumerate() {
            let is_long = number % ROUNDS_PER_LONG_FAULT == 1;
            let length = if is_long { LONG_FAULT } else { Duration::from_millis(random.u64(500..3000)) };
            tokio::time::sleep(Duration::from_millis(500)).await;
            if round.iter().any(|fault| matches!(fault, Fault::JumpClock(..))) {
                timeline.clock_error.set(JUMP_SECONDS.into());
            }
            suffer(&mut rig, round, length).await;
            recoveries.push(recover(&mut rig, &clients).await);
            timeline.clock_error.set(0.0);
            println!("{round:?} for {length:.1?}; recovered in {:.1?}", recoveries[number]);
            assert_no_violations(&clients, &access, timeline.now() - 3.0 * clients::DEADLINE.as_secs_f64());
        }
        access.set_deadline(Duration::from_secs(PATIENCE));
        // A busy machine serves few requests in the time that the faults take, and may have missed a rare kind.
        for kind in ["codes", "refreshes", "revocations", "reviews"] {
            let is_success = |event: &Event| kind_of(&event.request) == kind && event.outcome == Outcome::Done;
            eventually(&format!("some {kind} succeed"), async || clients.history.borrow().iter().any(is_success)).await;
        }
        people_go_on.set(false);
        rig.await_api_servers().await;
        cluster.converge();
        let ordinary_lives = async {
            access.await_a_chance_for_every_rule().await;
            lives_go_on.set(false);
        };
        // Both mostly wait for access to end, so they run together. The sabotage has a history and a person of its own.
        let sabotaged = Access::new(&clusters, &timeline, &next_account);
        tokio::join!(ordinary_lives, access::sabotage::break_each_rule(&sabotaged));
    };
    tokio::join!(people, lives, repeats, storm);

    assert_no_violations(&clients, &access, f64::MAX);
    for replica in 0..COPIES {
        // This login is newer than every other change, so a replica that knows it knows them all.
        eventually("a login works", async || clients.all_works_at(replica).await).await;
        holds_all_that_was_acknowledged(cluster, replica, &clients).await;
        access.every_suspension_holds_at(replica).await;
    }
    report(&clients, rounds.iter().map(Vec::len).sum(), recoveries);
    access::history::report(&access.history.borrow());
}

/// Without this, a library that had no effect would make every jump a fault that never happened.
async fn clocks_can_be_set(rig: &Rig<'_>, cluster: &Cluster) {
    rig.set_clock_offset("server-0", -JUMP_SECONDS);
    let token = parameter(cluster.attempt_at(0, "user0", PASSWORD).await.location(), "access_token").unwrap();
    let stored = cluster.get(&format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(&token))).await.expect(200);
    assert!(stored["authTime"].as_i64().unwrap() <= now().as_second() - i64::from(JUMP_SECONDS));
    rig.set_clock_offset("server-0", 0);
}

fn assert_no_violations(clients: &Clients<'_>, access: &Access<'_>, until: f64) {
    let mut violations = history::violations(&clients.history.borrow(), until);
    let of_access = access::history::violations(&access.history.borrow());
    violations.extend(of_access.iter().map(|violation| format!("{}: {}", violation.rule, violation.evidence)));
    assert!(violations.is_empty(), "{} violations, such as {}", violations.len(), violations[0]);
}

async fn holds_all_that_was_acknowledged(cluster: &Cluster, replica: usize, clients: &Clients<'_>) {
    let list = async |path: String| -> BTreeMap<String, String> {
        let url = format!("{}{path}", cluster.listener(replica, "api"));
        let list = cluster.client_in("adminKubeconfig").0.get(url).answer().await.expect(200);
        let field = |item: &serde_json::Value, name: &str| item["metadata"][name].as_str().unwrap().to_owned();
        list["items"].as_array().unwrap().iter().map(|item| (field(item, "name"), field(item, "uid"))).collect()
    };
    let tokens = list(format!("{OAUTH_API}/oauthaccesstokens")).await;
    let (users, groups) = (list(format!("{USER_API}/users")).await, list(format!("{USER_API}/groups")).await);
    let history = clients.history.borrow();
    let stories = history::stories(&history);
    for (subject, name) in clients.tokens.borrow().iter() {
        let is_right = stories[subject].must_survive().is_none_or(|must| must == tokens.contains_key(name));
        assert!(is_right, "token {name} of login {subject} was lost, or came back, at server-{replica}");
    }
    assert_eq!(clients.users.borrow().difference(&users.into_iter().collect()).next(), None);
    assert_eq!(clients.groups.borrow().difference(&groups.into_keys().collect::<BTreeSet<_>>()).next(), None);
}

fn kind_of(request: &Request) -> &'static str {
    match request {
        Request::Login => "logins",
        Request::Redeem => "codes",
        Request::Refresh(_) => "refreshes",
        Request::Revoke => "revocations",
        Request::Review(_) => "reviews",
        Request::CreateGroup => "groups",
    }
}

fn report(clients: &Clients<'_>, faults: usize, mut recoveries: Vec<Duration>) {
    let history = clients.history.borrow();
    let mut counts: BTreeMap<(&str, String), usize> = BTreeMap::new();
    for event in history.iter() {
        *counts.entry((kind_of(&event.request), format!("{:?}", event.outcome))).or_default() += 1;
    }
    let lag = history::stories(&history).values().map(|story| story.revocation_lag()).fold(0.0, f64::max);
    recoveries.sort();
    let (median, worst) = (recoveries[recoveries.len() / 2], recoveries[recoveries.len() - 1]);
    println!("{faults} faults in {} rounds, {} requests: {counts:?}", recoveries.len(), history.len());
    println!("Recovery: median {median:.1?}, worst {worst:.1?}. A revoked token was accepted for at most {lag:.1} s");
    assert!(history.iter().any(|event| event.outcome == Outcome::Retry), "the faults were not felt");
}
