//! The most groups that slapd can give a person. The test calls the provider directly, so it writes no Groups.

use super::directory::{BIND_PASSWORD, Directory};
use crate::harness::*;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use portcullis_api::provider::{Egress, ProviderSettings};
use portcullis_clock::Clock;
use portcullis_providers::{Credentials, HashPool, KnownAccount, QueueRank, Verdict};
use serde_json::json;

#[tokio::test]
async fn people_with_a_thousand_groups_are_rechecked_together_and_one_more_group_refuses() {
    let slapd = Directory::start("ldap-limits", false).await;
    let [full, over] = ["full", "over"].map(|name| KnownAccount {
        id: BASE64_URL_SAFE_NO_PAD.encode(slapd.add_person(name, name, "")),
        user_name: name.to_owned(),
    });
    let group = |number: usize, name: usize, member: &str| {
        let dn = format!("cn={number},ou=groups,dc=example");
        format!("dn: {dn}\nobjectClass: posixGroup\ngidNumber: 1\ndescription: {name:g>1000}\nmemberUid: {member}\n\n")
    };
    slapd.change(&String::from_iter((0..1000).map(|number| group(number, number, "full\nmemberUid: over"))));
    // A second entry with the same name is no further group.
    slapd.change(&(group(1000, 0, "full") + &group(1001, 1001, "over")));

    let url = format!("{}/dc=example", slapd.ldap);
    let ldap = json!({"url": url, "bindDN": "cn=searcher,dc=example", "insecure": true, "attributes": {"id": ["dn"]}});
    let groups = json!({"from": "Search", "memberAttribute": "memberUid", "userAttribute": "uid",
        "nameAttribute": "description"});
    let settings =
        json!({"config": {"type": "LDAP", "ldap": ldap}, "secret": BIND_PASSWORD, "extras": {"ldapGroups": groups}});
    let settings = ProviderSettings::External(serde_json::from_value(settings).unwrap());
    let provider =
        portcullis_providers::provider(&settings, &Egress::default(), &HashPool::for_this_machine(), &Clock::system());
    let directory = provider.directory().unwrap();

    let credentials = Credentials { name: "over", password: &PASSWORD.into(), queue_rank: QueueRank::default() };
    let verdict = directory.check_if_known(credentials).await.unwrap();
    assert!(matches!(verdict, Some(Verdict::Denied(why)) if why.contains("more than 1000 groups")));

    // Together these take more than the 8 MiB that one connection carries.
    let accounts = [vec![full; 8], vec![over]].concat();
    let lookups = directory.look_up(&accounts).await.unwrap().into_iter();
    let counts: Vec<_> = lookups.map(|lookup| Some(lookup.unwrap()?.groups?.len())).collect();
    assert_eq!(counts, [vec![Some(1000); 8], vec![None]].concat());
}
