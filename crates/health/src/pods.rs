//! What a pod's status says is wrong with it.

use serde_json::Value;

/// Why the pod's containers do not run, in the words of the scheduler or the kubelet. Returns `None` if they do run.
///
/// The pod is plain JSON, because doctor also passes fragments that it has read from pasted text.
pub fn why_not_running(pod: &Value) -> Option<String> {
    let list = |pointer| pod.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    for condition in list("/status/conditions") {
        if condition["type"] == "PodScheduled" && condition["status"] == "False" {
            return Some(reason_and_message(condition));
        }
    }
    if let Some(why) = list("/status/containerStatuses").find_map(why_container_is_stopped) {
        return Some(why);
    }
    if pod.pointer("/status/phase").is_some_and(|phase| phase == "Running") {
        return None;
    }
    Some("it has not started".to_owned())
}

fn why_container_is_stopped(container: &Value) -> Option<String> {
    let state = container.pointer("/state/waiting").or(container.pointer("/state/terminated"))?;
    // The back-off says only that the container crashed. Its last exit says why.
    if state["reason"] == "CrashLoopBackOff"
        && let Some(exit) = container.pointer("/lastState/terminated")
    {
        let last_log_line = exit["message"].as_str().and_then(|log| log.lines().last());
        let why = last_log_line.or(exit["reason"].as_str()).unwrap_or_default();
        return Some(format!("it keeps exiting: {why}"));
    }
    Some(reason_and_message(state))
}

fn reason_and_message(state: &Value) -> String {
    let parts: Vec<&str> = ["reason", "message"].iter().filter_map(|field| state[field].as_str()).collect();
    parts.join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_scheduler_or_the_kubelet_is_quoted() {
        let container = |status: Value| json!({"phase": "Running", "containerStatuses": [status]});
        let unschedulable =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"});
        let crashing = json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"message": "a\nerror: b\n"}}});
        for (status, expected) in [
            (json!({}), Some("it has not started")),
            (json!({"conditions": [unschedulable]}), Some("Unschedulable: 0/3 nodes")),
            (container(json!({"state": {"waiting": {"reason": "ErrImagePull"}}})), Some("ErrImagePull")),
            (container(crashing), Some("it keeps exiting: error: b")),
            (container(json!({"state": {"running": {}}})), None),
        ] {
            assert_eq!(why_not_running(&json!({"status": status})).as_deref(), expected);
        }
    }
}
