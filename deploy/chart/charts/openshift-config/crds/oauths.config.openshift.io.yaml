apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/managed-by: portcullis
  name: oauths.config.openshift.io
spec:
  group: config.openshift.io
  names:
    kind: OAuth
    plural: oauths
    shortNames: []
  scope: Cluster
  versions:
  - additionalPrinterColumns: []
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: How people log in.
            properties:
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
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
