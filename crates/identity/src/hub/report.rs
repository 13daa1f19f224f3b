//! Stores what a member says of itself. It is shown to people, and decides nothing but how that member is verified.

use super::calling_member::CallingMember;
use super::enrolment::edit;
use crate::error::{Error, Limit};
use crate::refusal::Refusal;
use crate::text;
use portcullis_api::clusters::Member;
use portcullis_api::link::{MAX_REPORT_BYTES, Report};
use portcullis_api::meta::whole_seconds;
use portcullis_pki::certificate::{from_pem, to_pem};

const MAX_VERSION_CHARACTERS: usize = 64;
/// Every person's client is sent the authorities of every member.
const MAX_AUTHORITY_BYTES: usize = 16 * 1024;

/// A report that says nothing new costs no write.
pub async fn report(caller: &CallingMember, report: Report) -> Result<(), Refusal> {
    let context = &caller.context;
    let steps = async {
        let report = checked_report(report)?;
        if report == caller.member.report {
            return Ok(());
        }
        context.core.members.reports.require(&caller.member.metadata.name, Limit::MemberCalls)?;
        let now = whole_seconds(context.core.clock.now());
        let change = |stored: Option<&Member>| {
            caller.require_same(stored)?;
            // Each of a member's replicas sends the same report.
            let unchanged = stored.filter(|stored| stored.report == report).cloned();
            let changed = || Member { report: report.clone(), reported_at: Some(now), ..Member::clone(&caller.member) };
            Ok(unchanged.unwrap_or_else(changed))
        };
        edit(context, caller.name(), change).await
    };
    caller.audited(steps).await
}

pub(super) fn checked_report(report: Report) -> Result<Report, Error> {
    let report = Report {
        version: text::checked("the version", &report.version, MAX_VERSION_CHARACTERS)?,
        server_authority: checked_authority(&report.server_authority)?,
        issuer_authority: checked_authority(&report.issuer_authority)?,
        ..report
    };
    if !serde_json::to_vec(&report).is_ok_and(|json| json.len() <= MAX_REPORT_BYTES) {
        return Err(Error::Malformed(format!("a report must be at most {MAX_REPORT_BYTES} bytes")));
    }
    Ok(report)
}

/// Returns the certificates alone, without any text around them.
fn checked_authority(pem: &str) -> Result<String, Error> {
    if pem.is_empty() {
        return Ok(String::new());
    }
    match from_pem(pem) {
        Ok(certificates) if pem.len() <= MAX_AUTHORITY_BYTES => Ok(to_pem(&certificates)),
        _ => Err(Error::Malformed("a member's certificate authority must be at most 16 KiB of PEM".to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn fuzzed_reports_are_stored_clean_and_read_back_the_same() {
        let pem = to_pem(&[b"0certificate".to_vec().into()]);
        let seeds = [
            json!({"version": "1.0\u{1b}[2J", "serverAuthority": format!("note\n{pem}end"), "issuerAuthority": pem}),
            json!({"byUser": {"alice": []}, "people": [{"name": "bob", "lastLogin": "2027-01-05T16:00:00Z"}, {}]}),
        ];
        portcullis_fuzz::fuzz(3000, &seeds.map(|seed| seed.to_string()), r"{},|\n|\u202e|\u0000|AAAA|null", |input| {
            let report = checked_report(serde_json::from_slice(input).ok()?).ok()?;
            assert!(
                report.version.chars().count() <= MAX_VERSION_CHARACTERS && !report.version.contains(char::is_control)
            );
            for authority in [&report.server_authority, &report.issuer_authority] {
                assert!(authority.is_empty() || *authority == to_pem(&from_pem(authority).unwrap()));
            }
            let stored = serde_json::to_vec(&report).unwrap();
            assert!(stored.len() <= MAX_REPORT_BYTES);
            assert_eq!(serde_json::from_slice::<Report>(&stored).unwrap(), report);
            Some((report.people.len().min(4), report.version.is_empty(), report.server_authority.is_empty()))
        });
    }
}
