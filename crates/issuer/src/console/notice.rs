//! Says what a form has done, on the page that follows it.
//!
//! The words travel in a cookie and not in the address, so that a link cannot put words on a page.

use crate::cookies;
use crate::request::Request;
use crate::response::found;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

const COOKIE: &str = "notice";

pub(super) fn send_to(request: &Request, address: &str, notice: &str) -> Response {
    cookies::set(request, COOKIE, &URL_SAFE_NO_PAD.encode(notice), found(address))
}

pub(super) fn read(request: &Request) -> Option<String> {
    let bytes = URL_SAFE_NO_PAD.decode(cookies::get(request, COOKIE)?).ok()?;
    String::from_utf8(bytes).ok().filter(|notice| !notice.is_empty())
}

pub(super) fn forget(request: &Request, response: Response) -> Response {
    if read(request).is_some() { cookies::remove(request, COOKIE, response) } else { response }
}
