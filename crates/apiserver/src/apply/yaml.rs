//! Parses a body that is YAML or JSON, as that of an apply patch is.

use portcullis_replica::Status;
use serde_json::Value;

const MAX_YAML_DEPTH: usize = 16;
/// This limit and the next apply after aliases have been expanded.
const MAX_YAML_NODES: usize = 200_000;
const MAX_YAML_TEXT_BYTES: usize = 3 * 1024 * 1024;

/// The parser's message is left out, because it quotes the body.
pub(crate) fn parse(body: &[u8]) -> Result<Value, Status> {
    if let Ok(value) = serde_json::from_slice(body) {
        return Ok(value);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_YAML_DEPTH,
            max_nodes: MAX_YAML_NODES,
            max_total_scalar_bytes: MAX_YAML_TEXT_BYTES,
            // This would refuse a hundred aliases of one anchor, however little they expand to.
            enforce_alias_anchor_ratio: false,
        },
        with_snippet: false,
    };
    serde_saphyr::from_reader_with_options(body, options).map_err(|error| {
        let place = error.location().map(|place| format!(" (line {})", place.line())).unwrap_or_default();
        Status::bad_request(format!(
            "the body is not one YAML or JSON document without repeated keys{place}; it may nest {MAX_YAML_DEPTH} \
             levels deep, and expand to {MAX_YAML_NODES} values and 3 MiB"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_bodies_are_refused_unquoted_or_give_a_bounded_value() {
        let seeds = [
            "kind: Group\nmetadata:\n  name: s3cret\nusers: [a, 'b', \"\\u00e9\", 1.5, ~]\n",
            "a: &a {b: s3cret}\nc: &c [*a, *a]\nd:\n  <<: *a\n  e: |\n    text\n",
            r#"{"kind": "Group", "users": ["s3cret"]}"#,
        ];
        portcullis_fuzz::fuzz(600, &seeds, "- |: |? |\n  |---\n|&a |*a|*c,|!!binary |.inf", |body| match parse(body) {
            Ok(value) => {
                let json = value.to_string();
                assert!(json.len() <= MAX_YAML_TEXT_BYTES && parse(json.as_bytes()).is_ok());
                Some(json.matches(['{', '[']).count().min(8))
            }
            Err(status) => {
                assert!(status.code == 400 && !status.message.contains("s3cret"));
                None
            }
        });
    }
}
