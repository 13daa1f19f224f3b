//! LDAP result codes (RFC 4511, appendix A), and the error messages for them.

use crate::remote::message::quoted;
use ldap3::{LdapError, LdapResult};

pub(super) const SUCCESS: u32 = 0;
const OPERATIONS_ERROR: u32 = 1;
pub(super) const SIZE_LIMIT_EXCEEDED: u32 = 4;
const STRONGER_AUTH_REQUIRED: u32 = 8;
pub(super) const REFERRAL: u32 = 10;
const CONFIDENTIALITY_REQUIRED: u32 = 13;
pub(super) const CONSTRAINT_VIOLATION: u32 = 19;
pub(super) const NO_SUCH_OBJECT: u32 = 32;
const INVALID_DN_SYNTAX: u32 = 34;
pub(super) const INAPPROPRIATE_AUTHENTICATION: u32 = 48;
pub(super) const INVALID_CREDENTIALS: u32 = 49;
const INSUFFICIENT_ACCESS_RIGHTS: u32 = 50;
pub(super) const UNWILLING_TO_PERFORM: u32 = 53;

pub(super) fn describe(result: &LdapResult) -> String {
    let meaning = match result.rc {
        OPERATIONS_ERROR => " (operations error; the server may need a bindDN)",
        SIZE_LIMIT_EXCEEDED => " (size limit exceeded)",
        STRONGER_AUTH_REQUIRED | CONFIDENTIALITY_REQUIRED => " (the server requires TLS)",
        REFERRAL => " (a referral, which is not followed; use the server that holds the base)",
        NO_SUCH_OBJECT => " (no such object)",
        INVALID_DN_SYNTAX => " (invalid DN)",
        INVALID_CREDENTIALS => " (invalid credentials)",
        INSUFFICIENT_ACCESS_RIGHTS => " (insufficient access)",
        _ => "",
    };
    let diagnostic = if result.text.is_empty() { String::new() } else { format!(": {}", quoted(&result.text)) };
    format!("result {}{meaning}{diagnostic}", result.rc)
}

/// The message for an operation that got no result at all.
pub(super) fn connection_lost(_: LdapError) -> String {
    "the connection broke off".into()
}
