apiVersion: v1
items:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    annotations: {}
    labels: {}
    name: portcullis-no-downgrade
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - apiextensions.k8s.io
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resourceNames:
        - portcullises.portcullis.dev
        resources:
        - customresourcedefinitions
    validations:
    - expression: >-
        oldObject == null || !dyn(oldObject).spec.versions.exists(v,
        has(v.schema.openAPIV3Schema.properties.spec.properties.mfa)) ||
        dyn(object).spec.versions.exists(v, has(v.schema.openAPIV3Schema.properties.spec.properties.mfa))
      message: >-
        this CRD is from an earlier release of Portcullis, and would erase settings;
        CHANGELOG.md says how to go back
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    annotations: {}
    labels: {}
    name: portcullis-oauths
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - config.openshift.io
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - oauths
    validations:
    - expression: variables.unknown == ''
      messageExpression: "'unknown field:' + variables.unknown"
    variables:
    - expression: "dyn(object).map(v0, v0 == 'spec' ? dyn(object)[v0].map(v1, v1 == 'identityProviders' ? dyn(object)[v0][v1].map(v2, v2.map(v3, v3 == 'basicAuth' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.basicAuth.ca.' + v5).join() : v4 == 'tlsClientCert' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.basicAuth.tlsClientCert.' + v5).join() : v4 == 'tlsClientKey' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.basicAuth.tlsClientKey.' + v5).join() : v4 in ['ca', 'tlsClientCert', 'tlsClientKey', 'url'] ? '' : ' spec.identityProviders.*.basicAuth.' + v4).join() : v3 == 'github' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.github.ca.' + v5).join() : v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.github.clientSecret.' + v5).join() : v4 in ['ca', 'clientID', 'clientSecret', 'hostname', 'organizations', 'teams'] ? '' : ' spec.identityProviders.*.github.' + v4).join() : v3 == 'gitlab' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.gitlab.ca.' + v5).join() : v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.gitlab.clientSecret.' + v5).join() : v4 in ['ca', 'clientID', 'clientSecret', 'url'] ? '' : ' spec.identityProviders.*.gitlab.' + v4).join() : v3 == 'google' ? v2[v3].map(v4, v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.google.clientSecret.' + v5).join() : v4 in ['clientID', 'clientSecret', 'hostedDomain'] ? '' : ' spec.identityProviders.*.google.' + v4).join() : v3 == 'htpasswd' ? v2[v3].map(v4, v4 == 'fileData' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.htpasswd.fileData.' + v5).join() : v4 in ['fileData'] ? '' : ' spec.identityProviders.*.htpasswd.' + v4).join() : v3 == 'keystone' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.keystone.ca.' + v5).join() : v4 == 'tlsClientCert' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.keystone.tlsClientCert.' + v5).join() : v4 == 'tlsClientKey' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.keystone.tlsClientKey.' + v5).join() : v4 in ['ca', 'domainName', 'tlsClientCert', 'tlsClientKey', 'url'] ? '' : ' spec.identityProviders.*.keystone.' + v4).join() : v3 == 'ldap' ? v2[v3].map(v4, v4 == 'attributes' ? v2[v3][v4].map(v5, v5 in ['email', 'id', 'name', 'preferredUsername'] ? '' : ' spec.identityProviders.*.ldap.attributes.' + v5).join() : v4 == 'bindPassword' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.ldap.bindPassword.' + v5).join() : v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.ldap.ca.' + v5).join() : v4 in ['attributes', 'bindDN', 'bindPassword', 'ca', 'insecure', 'url'] ? '' : ' spec.identityProviders.*.ldap.' + v4).join() : v3 == 'openID' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.openID.ca.' + v5).join() : v4 == 'claims' ? v2[v3][v4].map(v5, v5 in ['email', 'groups', 'name', 'preferredUsername'] ? '' : ' spec.identityProviders.*.openID.claims.' + v5).join() : v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.openID.clientSecret.' + v5).join() : v4 in ['ca', 'claims', 'clientID', 'clientSecret', 'extraAuthorizeParameters', 'extraScopes', 'issuer'] ? '' : ' spec.identityProviders.*.openID.' + v4).join() : v3 == 'requestHeader' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.requestHeader.ca.' + v5).join() : v4 in ['ca', 'challengeURL', 'clientCommonNames', 'emailHeaders', 'headers', 'loginURL', 'nameHeaders', 'preferredUsernameHeaders'] ? '' : ' spec.identityProviders.*.requestHeader.' + v4).join() : v3 in ['basicAuth', 'github', 'gitlab', 'google', 'htpasswd', 'keystone', 'ldap', 'mappingMethod', 'name', 'openID', 'requestHeader', 'type'] ? '' : ' spec.identityProviders.*.' + v3).join()).join() : v1 == 'templates' ? dyn(object)[v0][v1].map(v2, dyn(object)[v0][v1][v2].map(v3, v3 in ['name'] ? '' : ' spec.templates.*.' + v3).join()).join() : v1 == 'tokenConfig' ? dyn(object)[v0][v1].map(v2, v2 in ['accessTokenInactivityTimeout', 'accessTokenInactivityTimeoutSeconds', 'accessTokenMaxAgeSeconds'] ? '' : ' spec.tokenConfig.' + v2).join() : v1 in ['identityProviders', 'templates', 'tokenConfig'] ? '' : ' spec.' + v1).join() : v0 in ['apiVersion', 'kind', 'metadata', 'spec', 'status'] ? '' : ' ' + v0).join()"
      name: unknown
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    annotations: {}
    labels: {}
    name: portcullis-portcullises
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - portcullis.dev
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - portcullises
    validations:
    - expression: variables.unknown == ''
      messageExpression: "'unknown field:' + variables.unknown"
    - expression: "!(oldObject != null && 'portcullis.dev/printed' in object.metadata.?annotations.orValue({}) && dyn(request.options).?fieldManager.orValue('') in ['kubectl', 'kubectl-client-side-apply']) || (dyn(oldObject).?spec.orValue({}).all(field, field in dyn(object).?spec.orValue({}) || dyn(oldObject).?spec.value()[field] in [dyn(2), dyn('LoadBalancer'), dyn('webhook')]) && dyn(oldObject).?spec.?deployment.orValue({}).all(field, field in dyn(object).?spec.?deployment.orValue({}) || dyn(oldObject).?spec.?deployment.value()[field] in [dyn(2), dyn('LoadBalancer'), dyn('webhook')]) && dyn(oldObject).?spec.?deployment.?service.orValue({}).all(field, field in dyn(object).?spec.?deployment.?service.orValue({}) || dyn(oldObject).?spec.?deployment.?service.value()[field] in [dyn(2), dyn('LoadBalancer'), dyn('webhook')]) && dyn(oldObject).?spec.?deployment.?service.?annotations.orValue({}).all(field, field in dyn(object).?spec.?deployment.?service.?annotations.orValue({}) || dyn(oldObject).?spec.?deployment.?service.?annotations.value()[field] in [dyn(2), dyn('LoadBalancer'), dyn('webhook')]))"
      message: >-
        these printed manifests lack settings that Portcullis/cluster has, and would
        remove them; use `portcullis install` or `kubectl edit`, or put those settings in
        the file
    variables:
    - expression: "dyn(object).map(v0, v0 == 'spec' ? dyn(object)[v0].map(v1, v1 == 'access' ? dyn(object)[v0][v1].map(v2, v2 == 'policies' ? dyn(object)[v0][v1][v2].map(v3, v3.map(v4, v4 in ['approvers', 'group', 'maxDuration', 'requesters'] ? '' : ' spec.access.policies.*.' + v4).join()).join() : v2 == 'webhook' ? dyn(object)[v0][v1][v2].map(v3, v3 in ['name'] ? '' : ' spec.access.webhook.' + v3).join() : v2 in ['policies', 'webhook'] ? '' : ' spec.access.' + v2).join() : v1 == 'apiServers' ? dyn(object)[v0][v1].map(v2, v2.map(v3, v3 in ['name', 'serverName', 'url'] ? '' : ' spec.apiServers.*.' + v3).join()).join() : v1 == 'audit' ? dyn(object)[v0][v1].map(v2, v2 in ['requests'] ? '' : ' spec.audit.' + v2).join() : v1 == 'deployment' ? dyn(object)[v0][v1].map(v2, v2 == 'service' ? dyn(object)[v0][v1][v2].map(v3, v3 in ['annotations', 'loadBalancerClass', 'loadBalancerSourceRanges'] ? '' : ' spec.deployment.service.' + v3).join() : v2 in ['apiPort', 'exposure', 'image', 'ingressClassName', 'replicas', 'service'] ? '' : ' spec.deployment.' + v2).join() : v1 == 'identityProviders' ? dyn(object)[v0][v1].map(v2, v2.map(v3, v3 == 'basicAuth' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.basicAuth.ca.' + v5).join() : v4 == 'tlsClientCert' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.basicAuth.tlsClientCert.' + v5).join() : v4 == 'tlsClientKey' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.basicAuth.tlsClientKey.' + v5).join() : v4 in ['ca', 'tlsClientCert', 'tlsClientKey', 'url'] ? '' : ' spec.identityProviders.*.basicAuth.' + v4).join() : v3 == 'github' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.github.ca.' + v5).join() : v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.github.clientSecret.' + v5).join() : v4 in ['ca', 'clientID', 'clientSecret', 'hostname', 'organizations', 'teams'] ? '' : ' spec.identityProviders.*.github.' + v4).join() : v3 == 'gitlab' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.gitlab.ca.' + v5).join() : v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.gitlab.clientSecret.' + v5).join() : v4 in ['ca', 'clientID', 'clientSecret', 'url'] ? '' : ' spec.identityProviders.*.gitlab.' + v4).join() : v3 == 'google' ? v2[v3].map(v4, v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.google.clientSecret.' + v5).join() : v4 in ['clientID', 'clientSecret', 'hostedDomain'] ? '' : ' spec.identityProviders.*.google.' + v4).join() : v3 == 'htpasswd' ? v2[v3].map(v4, v4 == 'fileData' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.htpasswd.fileData.' + v5).join() : v4 in ['fileData'] ? '' : ' spec.identityProviders.*.htpasswd.' + v4).join() : v3 == 'keystone' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.keystone.ca.' + v5).join() : v4 == 'tlsClientCert' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.keystone.tlsClientCert.' + v5).join() : v4 == 'tlsClientKey' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.keystone.tlsClientKey.' + v5).join() : v4 in ['ca', 'domainName', 'tlsClientCert', 'tlsClientKey', 'url'] ? '' : ' spec.identityProviders.*.keystone.' + v4).join() : v3 == 'ldap' ? v2[v3].map(v4, v4 == 'attributes' ? v2[v3][v4].map(v5, v5 in ['email', 'id', 'name', 'preferredUsername'] ? '' : ' spec.identityProviders.*.ldap.attributes.' + v5).join() : v4 == 'bindPassword' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.ldap.bindPassword.' + v5).join() : v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.ldap.ca.' + v5).join() : v4 in ['attributes', 'bindDN', 'bindPassword', 'ca', 'insecure', 'url'] ? '' : ' spec.identityProviders.*.ldap.' + v4).join() : v3 == 'openID' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.openID.ca.' + v5).join() : v4 == 'claims' ? v2[v3][v4].map(v5, v5 in ['email', 'groups', 'name', 'preferredUsername'] ? '' : ' spec.identityProviders.*.openID.claims.' + v5).join() : v4 == 'clientSecret' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.openID.clientSecret.' + v5).join() : v4 in ['ca', 'claims', 'clientID', 'clientSecret', 'extraAuthorizeParameters', 'extraScopes', 'issuer'] ? '' : ' spec.identityProviders.*.openID.' + v4).join() : v3 == 'requestHeader' ? v2[v3].map(v4, v4 == 'ca' ? v2[v3][v4].map(v5, v5 in ['name'] ? '' : ' spec.identityProviders.*.requestHeader.ca.' + v5).join() : v4 in ['ca', 'challengeURL', 'clientCommonNames', 'emailHeaders', 'headers', 'loginURL', 'nameHeaders', 'preferredUsernameHeaders'] ? '' : ' spec.identityProviders.*.requestHeader.' + v4).join() : v3 in ['basicAuth', 'github', 'gitlab', 'google', 'htpasswd', 'keystone', 'ldap', 'mappingMethod', 'name', 'openID', 'requestHeader', 'type'] ? '' : ' spec.identityProviders.*.' + v3).join()).join() : v1 == 'mfa' ? dyn(object)[v0][v1].map(v2, v2 in ['groups', 'required'] ? '' : ' spec.mfa.' + v2).join() : v1 == 'providers' ? dyn(object)[v0][v1].map(v2, v2 == 'byName' ? dyn(object)[v0][v1][v2].map(v3, dyn(object)[v0][v1][v2][v3].map(v4, v4 == 'graph' ? dyn(object)[v0][v1][v2][v3][v4].map(v5, v5 in ['nameProperty', 'url'] ? '' : ' spec.providers.byName.*.graph.' + v5).join() : v4 == 'ldapGroups' ? dyn(object)[v0][v1][v2][v3][v4].map(v5, v5 in ['baseDN', 'filter', 'from', 'memberAttribute', 'nameAttribute', 'nested', 'userAttribute'] ? '' : ' spec.providers.byName.*.ldapGroups.' + v5).join() : v4 in ['admitAnyoneOnTheInternet', 'googleURL', 'graph', 'ldapGroups', 'letterCase', 'offlineAccess', 'passwordGrant', 'tokenIssuer', 'trustEmail'] ? '' : ' spec.providers.byName.*.' + v4).join()).join() : v2 == 'proxy' ? dyn(object)[v0][v1][v2].map(v3, v3 == 'trustedCA' ? dyn(object)[v0][v1][v2][v3].map(v4, v4 in ['name'] ? '' : ' spec.providers.proxy.trustedCA.' + v4).join() : v3 in ['noProxy', 'trustedCA', 'url'] ? '' : ' spec.providers.proxy.' + v3).join() : v2 in ['byName', 'proxy'] ? '' : ' spec.providers.' + v2).join() : v1 == 'proxyProtocol' ? dyn(object)[v0][v1].map(v2, v2 in ['from'] ? '' : ' spec.proxyProtocol.' + v2).join() : v1 == 'replicas' ? dyn(object)[v0][v1].map(v2, v2.map(v3, v3 in ['name', 'serverName', 'url'] ? '' : ' spec.replicas.*.' + v3).join()).join() : v1 == 'servingCertificate' ? dyn(object)[v0][v1].map(v2, v2 in ['name'] ? '' : ' spec.servingCertificate.' + v2).join() : v1 == 'sessions' ? dyn(object)[v0][v1].map(v2, v2 in ['maxAgeSeconds'] ? '' : ' spec.sessions.' + v2).join() : v1 == 'templates' ? dyn(object)[v0][v1].map(v2, dyn(object)[v0][v1][v2].map(v3, v3 in ['name'] ? '' : ' spec.templates.*.' + v3).join()).join() : v1 == 'tokenConfig' ? dyn(object)[v0][v1].map(v2, v2 in ['accessTokenInactivityTimeout', 'accessTokenInactivityTimeoutSeconds', 'accessTokenMaxAgeSeconds'] ? '' : ' spec.tokenConfig.' + v2).join() : v1 == 'workloadIdentities' ? dyn(object)[v0][v1].map(v2, v2.map(v3, v3 == 'ca' ? v2[v3].map(v4, v4 in ['name'] ? '' : ' spec.workloadIdentities.*.ca.' + v4).join() : v3 in ['audience', 'ca', 'groups', 'issuer', 'jwksURL', 'match', 'name', 'user'] ? '' : ' spec.workloadIdentities.*.' + v3).join()).join() : v1 in ['access', 'apiAudiences', 'apiServers', 'apiServicePort', 'attachment', 'audit', 'clusterVersion', 'deployment', 'gateway', 'gatewayForwardsAllRequests', 'identityProviders', 'issuer', 'mfa', 'providers', 'proxyProtocol', 'replicas', 'servingCertificate', 'sessions', 'templates', 'tokenConfig', 'workloadIdentities'] ? '' : ' spec.' + v1).join() : v0 in ['apiVersion', 'kind', 'metadata', 'spec', 'status'] ? '' : ' ' + v0).join()"
      name: unknown
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    annotations: {}
    labels: {}
    name: portcullis-no-downgrade
  spec:
    policyName: portcullis-no-downgrade
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    annotations: {}
    labels: {}
    name: portcullis-oauths
  spec:
    policyName: portcullis-oauths
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    annotations: {}
    labels: {}
    name: portcullis-portcullises
  spec:
    policyName: portcullis-portcullises
    validationActions:
    - Deny
kind: List
