# Faults that any provider can have, in its Secrets, the network or TLS, and those of kinds with no file of their own.
# The last rules match any error of a provider, so this file is loaded after the other providers' files.

- name: provider-secret-key-missing
  cause: identity-provider-config
  patterns:
  - 'error validating secret openshift-config/(?<secret>[a-z0-9.-]+):.*missing required key: "(?<key>[^"]+)"'
  meaning: The Secret {secret} lacks the key {key}.
  remedy:
  - change: oc -n {config_namespace} set data secret/{secret} --from-file={key}=FILE
    why: The key must have exactly this name.
  examples:
  - 'error validating secret openshift-config/htpass: missing required key: "htpasswd"'

- name: provider-secret-missing
  cause: identity-provider-config
  patterns:
  - '(error validating secret|couldn''t get the referenced secret|IDP \S+ config).*secrets? "(?<secret>[a-z0-9.-]+)" not found'
  - 'secrets \S+ in \S+ not synced'
  meaning: >-
    A provider names a Secret[[, {secret},]] that is not in openshift-config. Until it is, no change to the providers
    takes effect.
  remedy:
  - change: oc -n {config_namespace} create secret generic {secret} --from-file=KEY=FILE
    why: KEY is htpasswd, clientSecret or bindPassword.
  - use: edit-providers
    why: Or correct the name, or remove the provider.
  examples:
  - 'error validating secret openshift-config/htpass: secret "htpass" not found'
  - 'failed syncing configuration objects: secrets [v4-0-config-user-idp-0-file-data] in openshift-authentication not synced'

- name: provider-client-certificate-invalid
  cause: identity-provider-config
  patterns:
  - 'error validating secret openshift-config/\S+ .*(no certificates found|failed to parse the private key|client authentication EKU|certificate expired)'
  unless: 'CustomRoute'
  meaning: >-
    The provider's client certificate or key in the Secret {secret} is not PEM, has expired, or is not for clients.
  remedy:
  - change: oc -n {config_namespace} set data secret/{secret} --from-file=tls.crt=CERTIFICATE_FILE --from-file=tls.key=KEY_FILE
    why: The certificate needs the usage clientAuth, and the key no passphrase.
  examples:
  - 'error validating secret openshift-config/remote-cert: failed to parse the private key'

- name: provider-ca-missing
  cause: identity-provider-config
  patterns:
  - 'error validating configMap openshift-config/(?<configmap>[a-z0-9.-]+)'
  - 'has no CA data at key|IDP \S+ config.*configmap|config maps \S+ in \S+ not synced|error loading cert pool from ca file|ldap: (read ca file|no certs found in ca file)|must provide either ''ca'' or ''caData''|no certificates found in ca data'
  meaning: >-
    The provider's CA[[ in the ConfigMap {configmap}]] is missing, has expired, or is not PEM under the key ca.crt.
  remedy:
  - change: oc -n {config_namespace} create configmap {configmap} --from-file=ca.crt=CA_FILE --dry-run=client -o yaml | oc apply -f -
    except: [dex]
    why: Leave expired certificates out of the file.
  - use: edit-providers
    why: Or correct the CA's name or path. Remove it if a public CA signed the provider's certificate.
  examples:
  - 'error validating configMap openshift-config/sso-ca: missing required key: "ca.crt"'
  - 'failed to apply IDP sso config: configmap "openshift-config/sso-ca" has no CA data at key "ca.crt"'

- name: provider-certificate-lacks-san
  cause: identity-provider-config
  to: [provider]
  failure: [no-san]
  meaning: >-
    The certificate of the provider[[ {provider}]] names its host only in the Common Name, which is no longer read.
  remedy:
  - do: Reissue the provider's certificate with its host name[[ {host}]] as a subjectAltName (SAN).
  examples:
  - 'failed to apply IDP sso config: x509: certificate relies on legacy Common Name field, use SANs instead'

- name: provider-certificate-wrong-name
  cause: identity-provider-config
  to: [provider]
  failure: [wrong-name]
  meaning: >-
    The certificate of the provider[[ {provider}]] is not for the host in its URL[[, {host}]].[[ It is for {names}.]]
  remedy:
  - use: edit-providers
    why: Use a host name that the certificate has, and not an IP address or an alias.
  - do: Or reissue the certificate with that name as a subjectAltName (SAN).
  examples:
  - 'Error authenticating "a" with provider "ad": LDAP Result Code 200 "Network Error": x509: certificate is valid for dc1.example, not ad.example'

- name: client-lacks-provider-ca
  cause: identity-provider-config
  from: [client]
  to: [provider]
  failure: [unknown-authority]
  meaning: This machine does not trust the CA of the provider[[ at {host}]], from which kubectl gets its token.
  remedy:
  - do: >-
      Name the provider's CA in the kubeconfig's user, with kubelogin's --certificate-authority or with
      idp-certificate-authority. Or add it to this machine's trust store. The provider must send its intermediates.
  - confirm: kubectl auth whoami
    why: This shows the person's name and groups.
  examples:
  - 'Unable to connect to the server: Get "https://dex.example/.well-known/openid-configuration": x509: certificate signed by unknown authority'

- name: provider-certificate-untrusted
  cause: identity-provider-config
  to: [provider]
  failure: [unknown-authority]
  meaning: >-
    The CA of the provider[[ {provider}]][[ at {host}]] is not trusted, or its chain is incomplete. A provider behind
    the cluster's own router needs the router's CA.
  remedy:
  - use: set-provider-ca
  - run: openssl s_client -connect {host}:{port} -showcerts </dev/null
    why: This shows which CA signed it, and whether the intermediates are sent.
  examples:
  - 'failed to apply IDP sso config: x509: certificate signed by unknown authority'

- name: provider-certificate-unusable
  cause: identity-provider-config
  to: [provider]
  failure: [expired, bad-certificate]
  meaning: >-
    The certificate of the provider[[ {provider}]], or its CA, has expired, is signed with SHA-1, or is not for servers.
  remedy:
  - do: Renew the provider's certificate, with SHA-256 and the usage serverAuth.
  - use: set-provider-ca
    why: If the CA has changed too, replace it.
  examples:
  - 'Error authenticating "a" with provider "ad": LDAP Result Code 200 "Network Error": x509: certificate has expired or is not yet valid'

- name: provider-name-unknown
  cause: identity-provider-config
  to: [provider]
  failure: [no-such-host, serv-fail, no-resolver]
  meaning: DNS has no answer for the host[[ {host}]] of the provider[[ {provider}]].
  remedy:
  - use: edit-providers
    why: Check the host's spelling, and write it in full.
  - do: Otherwise add its DNS record where the cluster's pods look it up, or forward its zone in the cluster's DNS.
  examples:
  - 'failed to apply IDP sso config: Get "https://sso.apps.c.example/x": dial tcp: lookup sso.apps.c.example: no such host'

- name: provider-tls-mismatch
  cause: identity-provider-config
  to: [provider]
  failure: [not-tls, handshake, closed]
  meaning: >-
    The TLS handshake with the provider[[ {provider}]][[ at {host}]] fails. That port is not for TLS, the two sides
    share no version or cipher, or a firewall or proxy cuts the connection.
  remedy:
  - run: openssl s_client -connect {host}:{port} -tls1_2 </dev/null
    why: The provider must offer TLS 1.2 or later with ECDHE ciphers, and ask for no client certificate.
  - use: edit-providers
    why: Check the scheme and the port in its URL.
  examples:
  - 'failed to apply IDP sso config: Get "https://sso.example/x": remote error: tls: handshake failure'

- name: provider-host-empty
  cause: identity-provider-config
  patterns:
  - '(LDAP Result Code|IDP \S+ config|AuthenticationError|failed to get provider).*(dial tcp :\d+|no Host in request URL|unsupported protocol scheme|missing port in address|too many colons in address)'
  meaning: The provider's address has no host, or is not in the right form.
  remedy:
  - use: edit-providers
    why: >-
      The host is empty or malformed, as when a variable is not set. Dex's LDAP host is HOST:PORT without a scheme. If
      it is right, upgrade Dex, since 2.41.0 loses it.
  examples:
  - 'failed to connect: LDAP Result Code 200 "Network Error": dial tcp :389: connect: connection refused'

- name: provider-unreachable
  cause: identity-provider-config
  to: [provider]
  failure: [refused, no-route, timeout, unavailable]
  meaning: >-
    The provider[[ {provider}]][[ at {host}]] does not answer. It is down, its address or port is wrong, or a firewall
    is in the way.
  remedy:
  - run: oc -n openshift-authentication rsh deployment/oauth-openshift curl -kv --max-time 10 https://{host}:{port}
    except: [dex, hosted, openshift3]
    why: This tries the connection from where logins are checked.
  - do: >-
      Start the provider, and open the way to it in firewalls, security groups and network policies. If it can be
      reached only through a proxy, set the cluster's proxy, and otherwise put it in noProxy. A hosted cluster reaches
      it through its workers.
  - use: edit-providers
    why: Check the host and the port. localhost is the pod itself.
  examples:
  - 'Error authenticating "a" with provider "ad": LDAP Result Code 200 "Network Error": dial tcp 192.0.2.9:636: i/o timeout'

- name: ldap-network-error
  cause: identity-provider-config
  patterns:
  - 'LDAP Result Code 200\b'
  meaning: The connection to the directory[[ of provider {provider}]] fails.
  remedy:
  - use: search-directory
    why: Check the scheme, the port, TLS and the firewall.
  examples:
  - 'Error authenticating "a" with provider "ad": LDAP Result Code 200 "Network Error"'

- name: provider-blocked-by-proxy
  cause: identity-provider-config
  severity: warning
  patterns:
  - 'IdPEndpointUnreachable|IdP endpoints unreachable through proxy'
  meaning: The operator cannot reach a provider through the cluster's proxy.
  remedy:
  - do: Add the provider's host to the proxy's allow-list, or to noProxy.
  examples:
  - 'Warning IdPEndpointUnreachable IdP endpoints unreachable through proxy: https://sso.example'

- name: htpasswd-hash-unsupported
  cause: identity-provider-config
  patterns:
  - 'Unrecognized hash type|crypt password hashes are not supported|Invalid SHA hash|Malformed MD5 hash|Error loading htpasswd file'
  meaning: >-
    The password file has a hash[[ for {user}]] that OpenShift cannot read. It reads bcrypt with the prefix 2y or 2a,
    apr1 and SHA-1.
  remedy:
  - run: htpasswd -B FILE {user}
    why: Hash the password again with bcrypt.
  - change: oc -n {config_namespace} set data secret/{provider_secret} --from-file=htpasswd=FILE
    why: The OAuth pods then restart.
  examples:
  - 'Error authenticating "alice" with provider "file": Unrecognized hash type'

- name: htpasswd-line-skipped
  cause: identity-provider-config
  severity: warning
  patterns:
  - 'Ignoring malformed htpasswd line|contains multiple passwords for user'
  meaning: A line of the password file is not NAME:HASH, or repeats a name.
  remedy:
  - change: oc -n {config_namespace} set data secret/{provider_secret} --from-file=htpasswd=FILE
    why: Correct the file first. Each person needs one line, and it must not be encoded in base64 twice.
  examples:
  - 'W0506 10:00:00.000000 1 htpasswd.go:1] Ignoring malformed htpasswd line: x'

- name: kubeadmin-secret-recreated
  cause: identity-provider-config
  patterns:
  - 'kubeadmin secret cannot be recreated'
  meaning: kubeadmin's Secret counts only if it was made during the install.
  remedy:
  - use: edit-providers
    why: With the installer's kubeconfig, add an htpasswd provider, and give one of its users cluster-admin.
  examples:
  - 'Error authenticating "kubeadmin" with provider "kube:admin": kubeadmin secret cannot be recreated'

- name: remote-basic-auth-fails
  cause: identity-provider-config
  patterns:
  - 'An error occurred while authenticating \(\d+\)|Could not retrieve user data|Redirect attempted|Failed: (Initializing|Calling) openstack'
  meaning: >-
    The BasicAuth or Keystone server[[ of provider {provider}]] gives an answer that is neither an account nor a
    refusal.
  remedy:
  - use: edit-providers
    why: >-
      Check url, domainName and ca. A BasicAuth server must answer 200 with JSON that has sub, or 401, and never
      redirect.
  examples:
  - 'Error authenticating "alice" with provider "remote": An error occurred while authenticating (500)'

- name: request-header-proxy
  cause: identity-provider-config
  patterns:
  - 'subject with cn=\S+ is not in the allowed list|redirect loop: |client requires final negotiate token'
  meaning: The OAuth server does not accept the authenticating proxy's headers, so it sends people back there.
  remedy:
  - use: edit-providers
    why: >-
      The proxy must send a client certificate from the provider's ca, with a name in clientCommonNames, and set one of
      its headers.
  examples:
  - 'error: redirect loop: https://sso.example -> https://oauth-openshift.apps.c.example'

- name: provider-field-invalid
  cause: identity-provider-config
  patterns:
  - '(?<field>identityProviders?\[\d+\]\S*): (Invalid|Required|Unsupported|Duplicate) value'
  meaning: The field {field} is refused.
  remedy:
  - use: edit-providers
    why: >-
      Correct that field. A file's path must exist where the server runs, inside its container, and a relative one
      starts at the configuration's folder.
  examples:
  - 'oauthConfig.identityProvider[0].provider.file: Invalid value: "/etc/users": could not read file'

- name: provider-entry-invalid
  cause: identity-provider-config
  patterns:
  - 'identity provider type \S+ is not supported|was specified, but its configuration is missing|unsupported mapping method|auth config validation failed|OAuth\S* "cluster" is invalid|multiple identity providers with|No valid redirectors|Unable to locate redirect handler'
  meaning: An entry of identityProviders[[, {provider},]] is not valid.
  remedy:
  - use: edit-providers
    why: >-
      Check the spelling and the indentation of type and of the section that goes with it. Each provider needs a name of
      its own.
  examples:
  - 'failed to apply IDP sso config: type OpenID was specified, but its configuration is missing'

- name: password-refused-by-file
  cause: identity-provider-config
  severity: symptom
  patterns:
  - 'is of type HTPasswd|\bhtpasswd -|--from-file=htpasswd|htpass-secret'
  needs: [password-refused]
  meaning: >-
    No provider accepts the password. If it was typed right, the password file is not in force or has another hash.
  remedy:
  - run: oc -n {config_namespace} extract secret/{provider_secret} --keys=htpasswd --to=- > users.htpasswd && htpasswd -v users.htpasswd {user}
    why: The Secret must be in openshift-config, under the name in fileData and with the key htpasswd.
  - change: oc -n {config_namespace} set data secret/{provider_secret} --from-file=htpasswd=users.htpasswd
    why: If the password does not match, set it with htpasswd -B and store the file again.
  - use: providers-in-force
  examples:
  - |-
    $ htpasswd -c -B users alice
    Login failed (401 Unauthorized)

- name: password-refused-by-directory
  cause: identity-provider-config
  severity: symptom
  patterns:
  - 'is of type LDAP|LDAPPasswordIdentityProvider|\burl: "?ldaps?://'
  needs: [password-refused]
  meaning: >-
    No provider accepts the password. If it was typed right, the LDAP search finds nobody, or the provider is not in
    force.
  remedy:
  - use: edit-providers
    why: >-
      Check the base DN, the attribute and the filter in url. Active Directory has sAMAccountName and no uid, and needs
      bindDN.
  - use: search-directory
  - use: providers-in-force
  examples:
  - |-
    the url: ldap://ad.example/dc=example?uid
    Login failed (401 Unauthorized)
  - |-
    kind: OAuth
    spec:
      identityProviders:
      - name: ad
        type: LDAP
    Login failed (401 Unauthorized)

- name: password-refused-after-a-change
  cause: identity-provider-config
  severity: symptom
  patterns:
  - 'oauth\.config\.openshift\.io/cluster (configured|edited|patched|replaced)|identity provider \S+ is of type'
  needs: [password-refused]
  meaning: No provider accepts the password. The provider may not be in force, or may not take passwords.
  remedy:
  - use: providers-in-force
  examples:
  - |-
    oauth.config.openshift.io/cluster configured
    Login failed (401 Unauthorized)

- name: provider-not-applied
  cause: identity-provider-config
  patterns:
  - 'failed to (apply|honor) IDP|error validating (secret|configMap) openshift-config/|IdentityProviderConfigDegraded: \w|failed to open connector'
  wrapper: true
  meaning: The settings of the provider[[ {provider}]] are refused, so changes to the providers take no effect.
  remedy:
  - use: edit-providers
    why: Correct what the message names.
  examples:
  - 'failed to apply IDP sso config: something new'

- name: login-fails-at-provider
  cause: identity-provider-config
  severity: symptom
  patterns:
  - 'Error authenticating .*with provider|AuthenticationError: \S|Error getting access token|error binding to .* for search phase|Failed to (authenticate|login user)\W+(err|ldap|oidc|github|microsoft)|LDAP Result Code \d'
  wrapper: true
  or:
    causes: [identity-mapping]
    run: oc get users,identities
    why: >-
      If other people can log in through the provider, look here for an Identity of this person without its User. If
      nobody can, the provider is at fault.
  meaning: A login[[ through the provider {provider}]] fails with an error that doctor does not know.
  remedy:
  - use: identity-provider-config
  examples:
  - 'errorpage.go:1] AuthenticationError: something new'
