//! Reads query parameters as Kubernetes does.

use portcullis_replica::{Params, Status};
use std::str::FromStr;

pub(crate) fn number<T: FromStr>(query: &Params, name: &str) -> Result<Option<T>, Status> {
    let not_a_number = |_| Status::bad_request(format!("{name} must be a whole number, not below 0"));
    query.get(name).map(str::parse).transpose().map_err(not_a_number)
}
