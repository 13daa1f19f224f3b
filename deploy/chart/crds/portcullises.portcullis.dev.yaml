apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/managed-by: portcullis
  name: portcullises.portcullis.dev
spec:
  group: portcullis.dev
  names:
    kind: Portcullis
    plural: portcullises
    shortNames: []
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.gateway
      name: Gateway
      type: string
    - jsonPath: .status.issuer
      name: Issuer
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: >-
              Where Portcullis runs and, on a cluster without `OAuth/cluster`, how people log
              in.
            properties:
              access:
                description: Requests for membership of a group, for a time.
                properties:
                  policies:
                    description: Each names a group that can be asked for.
                    items:
                      description: Who may ask for one group, for how long, and who approves.
                      properties:
                        approvers:
                          description: The groups whose members may approve and deny.
                          items:
                            type: string
                          type: array
                        group:
                          description: The group that is asked for.
                          type: string
                        maxDuration:
                          description: The longest time that may be asked for, such as `2h`.
                          type: string
                        requesters:
                          description: >-
                            The groups whose members may ask. `system:authenticated:oauth` is everyone who
                            logs in.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  webhook:
                    description: >-
                      A Secret in `openshift-config` with the `url` of a chat channel's incoming
                      webhook, and perhaps its `ca.crt`.
                    properties:
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              apiAudiences:
                description: >-
                  kube-apiserver's `--api-audiences`. Absent means those of the operator's own
                  token.
                items:
                  type: string
                type: array
              apiServers:
                description: >-
                  Every kube-apiserver through which login must work. Absent means that they are
                  discovered.
                items:
                  description: One process, and where it listens.
                  properties:
                    name:
                      description: The name under which it appears in status.
                      type: string
                    serverName:
                      description: The name in its certificate, if that is not the URL's host.
                      type: string
                    url:
                      description: An https URL.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              apiServicePort:
                description: >-
                  The port of Service `openshift-authentication/portcullis-api`, which leads to
                  the replicas' `api` listeners.
                format: int32
                maximum: 65535
                minimum: 0
                type: integer
              attachment:
                description: How Portcullis attaches to kube-apiserver.
                enum:
                - webhook
                - openshift
                - impersonate
                type: string
              audit:
                description: What the audit log holds beside the replicas' own decisions.
                properties:
                  requests:
                    description: >-
                      Whether the gateway logs each request that changes something, and each exec,
                      attach and port-forward.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterVersion:
                description: >-
                  Whether to keep `ClusterVersion/version`. Other operators take that kind for a
                  sign of OpenShift.
                type: boolean
              deployment:
                description: The pods that the operator runs.
                properties:
                  apiPort:
                    description: >-
                      The pods' port that kube-apiserver must reach. Absent means the port in use, or
                      10250 in a new install.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  exposure:
                    description: How people reach the issuer and the gateway. OpenShift uses a Route instead.
                    enum:
                    - LoadBalancer
                    - NodePort
                    - Ingress
                    type: string
                  image:
                    type: string
                  ingressClassName:
                    type: string
                  replicas:
                    description: Absent means 2.
                    format: int32
                    maximum: 255
                    minimum: 0
                    type: integer
                  service:
                    description: >-
                      The Service of the issuer and the gateway. It has these settings from the
                      moment that it is created.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      loadBalancerClass:
                        description: Kubernetes does not let this change while the Service exists.
                        type: string
                      loadBalancerSourceRanges:
                        description: >-
                          The networks that may connect, such as `192.0.2.0/24`. The operator's probes
                          must come from one of them too.
                        items:
                          type: string
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              gateway:
                description: "The public https URL of the gateway: the address for `oc login`. A load balancer can supply it."
                type: string
              gatewayForwardsAllRequests:
                description: |-
                  Whether the gateway also forwards anonymous requests and other tokens, such as service accounts'. Whoever can
                  reach the gateway then reaches kube-apiserver, however private that is. Absent means false.
                type: boolean
              identityProviders:
                description: The identity providers. They are tried in this order.
                items:
                  description: A source of accounts.
                  properties:
                    basicAuth:
                      description: A server that checks passwords.
                      properties:
                        ca:
                          description: A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tlsClientCert:
                          description: A Secret with the key `tls.crt`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tlsClientKey:
                          description: A Secret with the key `tls.key`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: An https URL.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    github:
                      description: GitHub, or GitHub Enterprise Server.
                      properties:
                        ca:
                          description: A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        clientID:
                          type: string
                        clientSecret:
                          description: A Secret with the key `clientSecret`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        hostname:
                          description: The host of a GitHub Enterprise Server. Absent means github.com.
                          type: string
                        organizations:
                          description: Only members of one of these may log in.
                          items:
                            type: string
                          type: array
                        teams:
                          description: Only members of one of these may log in. Each is `ORGANIZATION/SLUG`.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    gitlab:
                      description: A GitLab server.
                      properties:
                        ca:
                          description: A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        clientID:
                          type: string
                        clientSecret:
                          description: A Secret with the key `clientSecret`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: An https URL.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    google:
                      description: Google accounts.
                      properties:
                        clientID:
                          type: string
                        clientSecret:
                          description: A Secret with the key `clientSecret`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        hostedDomain:
                          description: Only accounts of this Google Workspace domain may log in.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    htpasswd:
                      description: Accounts from a password file.
                      properties:
                        fileData:
                          description: A Secret in `openshift-config` that holds the file under the key `htpasswd`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    keystone:
                      description: OpenStack's identity service, version 3.
                      properties:
                        ca:
                          description: A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        domainName:
                          type: string
                        tlsClientCert:
                          description: A Secret with the key `tls.crt`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tlsClientKey:
                          description: A Secret with the key `tls.key`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: An https URL.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ldap:
                      description: Accounts in a directory.
                      properties:
                        attributes:
                          description: |-
                            The attributes that describe an account. In each list, the first attribute with a value is used. `dn` stands for the
                            entry's DN.
                          properties:
                            email:
                              items:
                                type: string
                              type: array
                            id:
                              description: Where the account's ID is read from. The Identity is named after it. Required.
                              items:
                                type: string
                              type: array
                            name:
                              items:
                                type: string
                              type: array
                            preferredUsername:
                              items:
                                type: string
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        bindDN:
                          description: The account that searches for users. Absent means an anonymous search.
                          type: string
                        bindPassword:
                          description: A Secret with the key `bindPassword`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        ca:
                          description: A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        insecure:
                          description: With `ldap://`, send passwords in the clear instead of using StartTLS.
                          type: boolean
                        url:
                          description: "`ldap[s]://HOST[:PORT]/BASE?ATTRIBUTE?SCOPE?FILTER`. The defaults are `uid`, `sub` and `(objectClass=*)`."
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    mappingMethod:
                      description: "How an account finds its User: `claim` (the default), `lookup`, `add` or `generate`."
                      type: string
                    name:
                      description: >-
                        The name of each Identity from this provider starts with this. It must not
                        contain `/`, `%` or `:`.
                      type: string
                    openID:
                      description: An OpenID Connect provider.
                      properties:
                        ca:
                          description: A ConfigMap with the key `ca.crt`. Absent means the system's authorities.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        claims:
                          description: >-
                            The claims that describe an account. In each list, the first claim with a value
                            is used. The ID is always `sub`.
                          properties:
                            email:
                              items:
                                type: string
                              type: array
                            groups:
                              items:
                                type: string
                              type: array
                            name:
                              items:
                                type: string
                              type: array
                            preferredUsername:
                              items:
                                type: string
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        clientID:
                          type: string
                        clientSecret:
                          description: A Secret with the key `clientSecret`.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        extraAuthorizeParameters:
                          additionalProperties:
                            type: string
                          type: object
                        extraScopes:
                          description: Scopes to ask for in addition to `openid`.
                          items:
                            type: string
                          type: array
                        issuer:
                          description: An https URL, under which `/.well-known/openid-configuration` is served.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    requestHeader:
                      description: >-
                        A proxy that authenticates people, and names them in headers. In each list, the
                        first header with a value is used.
                      properties:
                        ca:
                          description: >-
                            A ConfigMap whose key `ca.crt` holds the CA of the proxy's client certificate.
                            Required.
                          properties:
                            name:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        challengeURL:
                          description: Like `loginURL`, for clients that expect a WWW-Authenticate challenge.
                          type: string
                        clientCommonNames:
                          description: The proxy's certificate must have one of these common names. Absent means any.
                          items:
                            type: string
                          type: array
                        emailHeaders:
                          items:
                            type: string
                          type: array
                        headers:
                          description: Where the account's ID is read from. The Identity is named after it. Required.
                          items:
                            type: string
                          type: array
                        loginURL:
                          description: >-
                            Where browsers are sent. In its query, `${url}`, `${query}` and
                            `${server-relative-url}` are filled in.
                          type: string
                        nameHeaders:
                          items:
                            type: string
                          type: array
                        preferredUsernameHeaders:
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      description: "`HTPasswd`, `LDAP`, `OpenID`, `GitHub`, `GitLab`, `Google`, `Keystone`, `BasicAuth` or `RequestHeader`."
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              issuer:
                description: >-
                  The public https URL of the OAuth server. A load balancer or OpenShift's
                  ingress can supply it.
                type: string
              mfa:
                description: Who must have a second factor. Anyone who has one is always asked for it.
                properties:
                  groups:
                    description: The members of these groups must have one.
                    items:
                      type: string
                    type: array
                  required:
                    description: Whether everyone but kubeadmin must have one.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              providers:
                description: More settings for the identity providers in `OAuth/cluster`.
                properties:
                  byName:
                    additionalProperties:
                      description: More settings for one provider.
                      properties:
                        admitAnyoneOnTheInternet:
                          description: "OpenID, GitLab, Google and GitHub: allows a provider at which anyone can make an account, and so log in here."
                          type: boolean
                        googleURL:
                          description: "Google: an address in place of `https://accounts.google.com`."
                          type: string
                        graph:
                          description: "OpenID: where to read the groups of an Entra ID user who has too many for a token."
                          properties:
                            nameProperty:
                              description: "What names a group in tokens: `id` (the default), `onPremisesSamAccountName` or `onPremisesSecurityIdentifier`."
                              type: string
                            url:
                              description: The API's URL, such as `https://graph.microsoft.com/v1.0`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        ldapGroups:
                          description: "LDAP: read groups at each login."
                          properties:
                            baseDN:
                              description: Only groups under this entry count. Absent means the base in the provider's URL.
                              type: string
                            filter:
                              description: An LDAP filter. Only groups that match it count.
                              type: string
                            from:
                              description: "`MemberOf` (the default) follows that attribute of the user. `Search` looks for groups that list the user."
                              enum:
                              - MemberOf
                              - Search
                              type: string
                            memberAttribute:
                              description: "For `Search`: the attribute that holds a group's members. Absent means `member`."
                              type: string
                            nameAttribute:
                              description: The attribute that holds a group's name. Absent means `cn`.
                              type: string
                            nested:
                              description: Whether the groups that a user's groups belong to count too.
                              type: boolean
                            userAttribute:
                              description: "For `Search`: the user's attribute by which groups list it. Absent means `dn`."
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        letterCase:
                          description: "`Lower` puts the names of new Users, and of groups, in lower case. `Preserve` is what OpenShift does."
                          enum:
                          - Preserve
                          - Lower
                          type: string
                        offlineAccess:
                          description: |-
                            OpenID, GitLab and Google: whether a login asks the provider for offline access, without which the account may
                            never be checked again. Absent means that it does if the provider offers it.
                          type: boolean
                        passwordGrant:
                          description: |-
                            OpenID and GitLab: whether `oc login -u` sends passwords to this provider. Absent means that a trial login finds
                            out whether the provider allows that.
                          type: boolean
                        tokenIssuer:
                          description: "OpenID, GitLab and Google: the issuer in the provider's tokens, if that is on another host than its address."
                          type: string
                        trustEmail:
                          description: >-
                            Tells applications that this provider's email addresses are verified, unless it
                            says that one is not.
                          type: boolean
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: The settings of each provider, under its name.
                    type: object
                  proxy:
                    description: |-
                      The proxy through which providers are reached. On OpenShift, `Proxy/cluster` takes precedence. Absent means the
                      replicas' `HTTPS_PROXY`.
                    properties:
                      noProxy:
                        description: Hosts, domains and networks that are reached directly, separated by commas.
                        type: string
                      trustedCA:
                        description: >-
                          A ConfigMap in `openshift-config` whose `ca-bundle.crt` is trusted beside the
                          system's authorities.
                        properties:
                          name:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      url:
                        description: An http or https URL.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              proxyProtocol:
                description: Lets a load balancer tell the issuer and the gateway each client's address.
                properties:
                  from:
                    description: |-
                      The balancer's networks or addresses. A connection from one of these must begin with a PROXY header, of version 1
                      or 2. No other connection may.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: >-
                  The `api` listener of each replica that you run yourself. If any is listed,
                  `deployment` is not used.
                items:
                  description: One process, and where it listens.
                  properties:
                    name:
                      description: The name under which it appears in status.
                      type: string
                    serverName:
                      description: The name in its certificate, if that is not the URL's host.
                      type: string
                    url:
                      description: An https URL.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              servingCertificate:
                description: |-
                  A Secret in `openshift-config` with `tls.crt` and `tls.key` for the issuer and the gateway. Absent means a
                  certificate from Portcullis's own authority.
                properties:
                  name:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sessions:
                description: Sessions that renew by a refresh token.
                properties:
                  maxAgeSeconds:
                    description: How long after its login a session ends. Absent or 0 means seven days.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              templates:
                additionalProperties:
                  description: An object in `openshift-config`.
                  properties:
                    name:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: |-
                  Custom pages. The keys are `login`, `providerSelection` and `error`, and each names a Secret in
                  `openshift-config`.
                type: object
              tokenConfig:
                description: How long tokens last, unless their client says otherwise.
                properties:
                  accessTokenInactivityTimeout:
                    description: >-
                      How long a token may go unused, such as `10m` or `1h30m`; at least 5m. Absent
                      means no limit.
                    type: string
                  accessTokenInactivityTimeoutSeconds:
                    description: Has no effect, as in OpenShift.
                    format: int32
                    type: integer
                  accessTokenMaxAgeSeconds:
                    description: A token's lifetime. Absent or 0 means 86400.
                    format: int32
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              workloadIdentities:
                description: The jobs that may log in with their own ID token.
                items:
                  description: Lets the jobs whose ID token has these claims log in, with no stored secret.
                  properties:
                    audience:
                      description: The `aud` that a token must have. Absent means this cluster's issuer URL.
                      type: string
                    ca:
                      description: >-
                        A ConfigMap in `openshift-config` whose `ca.crt` verifies the issuer. Absent
                        means the system's authorities.
                      properties:
                        name:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    groups:
                      description: The job's groups in the cluster.
                      items:
                        type: string
                      type: array
                    issuer:
                      description: >-
                        The `iss` of the ID tokens, such as
                        `https://token.actions.githubusercontent.com`.
                      type: string
                    jwksURL:
                      description: Where the issuer's keys are. Absent means that its discovery document says.
                      type: string
                    match:
                      additionalProperties:
                        description: Text. A number, `true` or `false` needs no quotes.
                        x-kubernetes-preserve-unknown-fields: true
                      description: >-
                        Claims, and the exact value that each must have. A `/` leads into a nested
                        claim.
                      type: object
                    name:
                      description: The rule's name, for status and the audit log.
                      type: string
                    user:
                      description: >-
                        The job's user name in the cluster. Absent means `workload:` and the rule's
                        name.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the operator has established.
            properties:
              certificateAuthority:
                description: >-
                  What `oc login --certificate-authority` needs, in PEM, while the certificate is
                  from Portcullis's own authority.
                type: string
              conditions:
                description: Available, Progressing, Degraded and Upgradeable.
                items:
                  description: One aspect of an operator's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              expectedAPIServers:
                description: The API servers through which the operator tests login.
                items:
                  type: string
                type: array
              gateway:
                description: The address for `oc login`.
                type: string
              issuer:
                description: The OAuth server's URL.
                type: string
              members:
                description: At a hub, each member and whether a replica hears from it.
                items:
                  properties:
                    connected:
                      type: boolean
                    name:
                      type: string
                  type: object
                type: array
              message:
                description: The root cause, while there is one.
                type: string
              parts:
                description: A condition for each part that login depends on.
                items:
                  description: One aspect of an operator's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              provenAt:
                description: When login was first proven through every expected API server.
                format: date-time
                type: string
              scopesEnforcedBy:
                description: The API servers that enforced token scopes when last reached.
                items:
                  description: One process, and where it listens.
                  properties:
                    name:
                      description: The name under which it appears in status.
                      type: string
                    serverName:
                      description: The name in its certificate, if that is not the URL's host.
                      type: string
                    url:
                      description: An https URL.
                      type: string
                  type: object
                type: array
              version:
                description: The version that is fully rolled out.
                type: string
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
