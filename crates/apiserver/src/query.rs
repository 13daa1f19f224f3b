//! Reads query parameters as Kubernetes does.

use portcullis_replica::{Params, Status};
use std::str::FromStr;

/// A boolean parameter is true if it has any value but `0` and `false`, even an empty one.
pub(crate) fn is_true(query: &Params, name: &str) -> bool {
    query.all(name).next().is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
}

pub(crate) fn number<T: FromStr>(query: &Params, name: &str) -> Result<Option<T>, Status> {
    let not_a_number = |_| Status::bad_request(format!("{name} must be a whole number, not below 0"));
    query.get(name).map(str::parse).transpose().map_err(not_a_number)
}
