//! What a pod's status says is wrong with it.

use serde_json::Value;

/// Why the pod's containers do not run, in the words of the scheduler or the kubelet. `None` if they do.
pub fn trouble(pod: &Value) -> Option<String> {
    let entries = |path| pod.pointer(path).and_then(Value::as_array).into_iter().flatten();
    let describe = |state: &Value| {
        let parts: Vec<&str> = ["reason", "message"].iter().filter_map(|field| state[field].as_str()).collect();
        parts.join(": ")
    };
    let unscheduled = entries("/status/conditions")
        .find(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False");
    let stopped = entries("/status/containerStatuses").find_map(|container| {
        let state = container.pointer("/state/waiting").or(container.pointer("/state/terminated"))?;
        // The back-off says only that it crashed; the last exit says why.
        let exit = container.pointer("/lastState/terminated").filter(|_| state["reason"] == "CrashLoopBackOff");
        Some(exit.map_or_else(|| describe(state), |exit| format!("it keeps exiting: {}", last_words(exit))))
    });
    let is_running = pod.pointer("/status/phase").is_some_and(|phase| phase == "Running");
    unscheduled.map(describe).or(stopped).or_else(|| (!is_running).then(|| "it has not started".to_owned()))
}

fn last_words(exit: &Value) -> &str {
    exit["message"].as_str().and_then(|log| log.lines().last()).or(exit["reason"].as_str()).unwrap_or_default()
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
            assert_eq!(trouble(&json!({"status": status})).as_deref(), expected);
        }
    }
}
