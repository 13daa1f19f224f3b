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
