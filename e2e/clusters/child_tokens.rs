//! `portcullis token`, under each way of enforcing scopes.

use super::*;

/// Returns a child token for the hub and for each member.
pub(super) async fn a_script_gets_only_its_role(clusters: &Clusters, laptop: &Shell) -> Vec<String> {
    let Clusters { hub, prod, edge } = clusters;
    kubectl(hub, "create namespace shop");
    kubectl(hub, "create rolebinding developers -n shop --clusterrole edit --group developers");
    laptop.run("portcullis token --role veiw").fails_with("does not exist");
    laptop.run("portcullis token --role cluster-admin").fails_with("only wildcard rules");
    laptop.run("portcullis token --role view --for 2d").fails_with("24 hours");

    let mut tokens = Vec::new();
    for (cluster, flags) in [(hub, ""), (prod, "--context prod"), (edge, "--context edge")] {
        let ask = format!("portcullis token {flags} --role view -n shop --for 1h --name report");
        let script = machine(cluster);
        std::fs::write(script.kubeconfig(), laptop.run(&format!("{ask} -o kubeconfig")).ok()).unwrap();
        script.run("kubectl get configmaps").ok();
        for beyond in ["create configmap more", "get secrets", "get configmaps -n default", "get pods --as alice"] {
            script.run(&format!("kubectl {beyond}")).fails_with("orbidden");
        }
        assert_eq!(whoami(&script, "")["extra"]["portcullis.dev/child-token"][1], "report");
        script.run("portcullis token --role edit -n shop").fails_with("its parent lacks");
        script.pipe("another-horse-8R", "portcullis passwd").fails_with("scopes");
        assert!(cluster.logs().contains(r#""purpose":"report""#));
        let lasting = laptop.run(&ask);
        assert_eq!(lasting.stderr, "", "it should last the whole hour");
        tokens.push(lasting.ok());
    }

    // Not even a role that lists them lets a child write accounts.
    for cluster in [hub, edge] {
        kubectl(cluster, "create clusterrole people --verb get,list,create --resource users.user.openshift.io");
        kubectl(cluster, "create clusterrolebinding user6 --clusterrole cluster-admin --user user6");
        let admin = machine(cluster);
        admin.pipe(PASSWORD, &format!("{} -u user6", login_line(cluster))).ok();
        let token = json_of(admin.run("portcullis token --role people -o json"))["token"].take();
        let users = |method| cluster.at_gateway(method, &format!("{USER_API}/users"), token.as_str().unwrap());
        users(reqwest::Method::GET).answer().await.expect(200);
        let user = serde_json::json!({"metadata": {"name": "planted"}});
        assert!(users(reqwest::Method::POST).json(&user).answer().await.text.contains("a child token cannot change"));
    }
    tokens
}
