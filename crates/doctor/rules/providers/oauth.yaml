# The errors of OAuth and OpenID Connect, with those of Keycloak, GitHub, GitLab, Google and Dex.

- name: dex-redirect-uri
  cause: identity-provider-config
  patterns:
  - 'Unregistered redirect_uri(\W+(redirect_uri=)?"?(?<uri>https?://[^" )]+))?|redirect_uri did not match URI from initial request'
  meaning: Dex does not have the redirect URI[[ {uri}]] for this client.
  remedy:
  - use: edit-dex
    why: Add it, exactly, to the client's redirectURIs in staticClients.
  examples:
  - 'Unregistered redirect_uri ("http://localhost:8000").'

- name: dex-client
  cause: identity-provider-config
  patterns:
  - 'Invalid client_id|Client can''t request scope|Secret or SecretEnv field is required|invalid client_secret on token request'
  meaning: Dex has no client with that ID and secret, or the client may not ask for another's audience.
  remedy:
  - use: edit-dex
    why: >-
      Add the client to staticClients, with the id and the secret that it sends. For another client's audience, list it
      in that one's trustedPeers.
  examples:
  - 'Failed to parse authorization request: Invalid client_id ("kubernetes").'

- name: dex-callback-url
  cause: identity-provider-config
  patterns:
  - 'expected callback URL \S+ did not match the URL in the config'
  meaning: The connector's redirectURI is not Dex's issuer followed by /callback.
  remedy:
  - use: edit-dex
    why: Set redirectURI to the issuer followed by /callback, and register the same at the provider.
  examples:
  - 'expected callback URL "https://dex.example/callback" did not match the URL in the config "https://dex.example/dex/callback"'

- name: dex-email-verified
  cause: identity-provider-config
  patterns:
  - 'missing "?email_verified"? claim|Failed to authenticate.*email not verified'
  overrides: [apiserver-oidc]
  meaning: The provider does not send email_verified, as Entra ID does not.
  remedy:
  - use: edit-dex
    why: Set insecureSkipEmailVerified in the connector, if the provider's addresses can be trusted.
  examples:
  - 'Failed to authenticate: missing "email_verified" claim'

- name: dex-claim-missing
  cause: identity-provider-config
  patterns:
  - 'missing "(?<claim>[a-z_]+)" claim|missing email claim|user has no verified, primary email|no attribute with name|did not contain a AttributeStatement'
  meaning: The provider's answer lacks a claim or an attribute[[, {claim},]] that the connector needs.
  remedy:
  - use: edit-dex
    why: >-
      Add profile and email to scopes, or set getUserInfo. Or name what the provider does send, in userNameKey and
      claimMapping, or in usernameAttr and emailAttr for SAML.
  examples:
  - 'Failed to authenticate: missing "name" claim'

- name: dex-saml-signature
  cause: identity-provider-config
  patterns:
  - 'does not contain a valid signature element|verify signature: (Could not verify|Signature could not|response does not)|does not contain an Assertion element'
  meaning: The SAML response is unsigned, encrypted, or signed with a certificate that Dex lacks.
  remedy:
  - use: edit-dex
    why: >-
      Put the provider's current signing certificate in ca or caData, and turn off assertion encryption at the provider.
  examples:
  - 'Failed to authenticate: verify signature: response does not contain a valid signature element'

- name: dex-saml-names
  cause: identity-provider-config
  patterns:
  - 'expected Issuer value|was not in Response audiences|expected (destination|Recipient) "|expected InResponseTo value'
  meaning: Dex and the SAML provider have different names for each other.
  remedy:
  - use: edit-dex
    why: Make ssoIssuer, entityIssuer and redirectURI equal the provider's issuer, audience and ACS URL.
  examples:
  - 'Failed to authenticate: required audience dex was not in Response audiences [other]'

- name: dex-storage
  cause: identity-provider-config
  patterns:
  - 'failed to initialize storage|failed creating custom resources|failed to rotate keys|Failed to (get|create) (auth|authorization) request: [^n]'
  unless: 'the object has been modified|already rotated|Conflict'
  meaning: Dex cannot use its storage.
  remedy:
  - use: edit-dex
    why: >-
      Check storage. With the type kubernetes, Dex's service account needs RBAC rights on dex.coreos.com, and to create
      CRDs.
  examples:
  - 'failed to initialize storage: failed creating custom resources: forbidden'

- name: dex-config
  cause: identity-provider-config
  patterns:
  - 'error (parse|unmarshalling) config file|unknown connector type|malformed bcrypt hash|no (issuer specified|storage supplied) in config file|no connectors specified|ID, Type and Name fields are required|ldap: missing required field|without enabling password db|must supply a HTTP/HTTPS|no cert specified for HTTPS|invalid config value|invalid groupNameFormat|failed to load web static|connector.*missing required fields|Requested connector does not exist|cannot use both ''org'' and ''orgs'''
  meaning: Dex's configuration is incomplete or not valid.
  remedy:
  - use: edit-dex
    why: >-
      Correct the field that the message names, and its indentation. Dex needs at least one of connectors and
      enablePasswordDB.
  examples:
  - 'failed to initialize server: server: no connectors specified'

- name: refresh-token-unusable
  cause: identity-provider-config
  severity: symptom
  everyday: true
  patterns:
  - 'Refresh token is invalid or has already been claimed|refresh token claimed twice|cannot refresh without refresh-token|refresh token is not set|Offline tokens not allowed|failed to refresh identity|failed to refresh a token|(failed to|could not) refresh (the )?token.*(invalid_grant|not active|cannot fetch token: (400|500))'
  meaning: >-
    The refresh token is missing, has expired, or has been used already, as when two machines share a kubeconfig or a
    second login replaces the first.
  remedy:
  - use: fresh-token
    why: Ask for the scope offline_access.
  - do: >-
      Give each machine a login of its own. In Dex, use storage that lasts, and set expiry.refreshTokens.reuseInterval.
  examples:
  - '{"error":"invalid_request","error_description":"Refresh token is invalid or has already been claimed by another client."}'

- name: redirect-uri-not-registered
  cause: identity-provider-config
  patterns:
  - 'redirect_uri_mismatch|invalid_redirect_uri|Invalid parameter: redirect_uri|Incorrect redirect_uri|redirect_uri MUST match|redirect_uri is not associated|redirect URI included is not valid|''redirect_uri'' parameter must be|Callback URL mismatch'
  meaning: The provider does not have this callback URL among the client's valid redirect URIs.
  remedy:
  - use: register-callback
  examples:
  - 'We are sorry... Invalid parameter: redirect_uri'

- name: password-grant-not-allowed
  cause: identity-provider-config
  patterns:
  - 'Client not allowed for direct access grants|unsupported_grant_type|unsupported grant type|using resource owner password grant|error attempting password grant flow'
  unless: 'x509|dial tcp|invalid_client|client.secret'
  meaning: The provider does not give tokens for a password, which oc login -u needs.
  remedy:
  - run: oc login --web https://{api_host}:{api_port}
    since: 14
    why: Log in through a browser instead.
  - do: >-
      Or turn on the password grant for the client, which is Direct Access Grants in Keycloak. Without it, fetch a token
      in a browser from /oauth/token/request at the login address.
  examples:
  - 'Error getting access token from an external OIDC provider (https://sso.example/token) using resource owner password grant: unauthorized_client'

- name: client-credentials-refused
  cause: identity-provider-config
  patterns:
  - 'invalid_client(_credentials)?\b|error="?client_(not_found|disabled)|Client not found|unauthorized_client|incorrect_client_credentials|Invalid client (secret|credentials|or Invalid)|Client secret not provided|client_secret passed are incorrect|(deleted|disabled)_client|Client not allowed to exchange code|Client authentication failed'
  meaning: >-
    The provider refuses the client ID or the client secret. A secret that was stored with a final newline is a common
    cause.
  remedy:
  - use: set-client-secret
  - do: >-
      At the provider, the client must be enabled and allow the authorization code flow. It must be confidential if a
      secret is sent, and public if none is.
  examples:
  - 'AuthenticationError: unauthorized_client: Invalid client secret'

- name: scope-refused
  cause: identity-provider-config
  patterns:
  - 'invalid_scope|Invalid scopes: |Unrecognized scope\(s\)|Missing required scope\(s\)'
  meaning: The client asks for a scope that the provider does not have, or does not allow it.
  remedy:
  - do: >-
      Create that client scope at the provider and assign it to the client. Or take it out of extraScopes, or of the
      client's own scopes.
  examples:
  - 'AuthenticationError: invalid_scope: Invalid scopes: openid groups'

- name: pkce-required
  cause: identity-provider-config
  patterns:
  - 'Missing parameter: code_challenge|PKCE verification failed|Expecting parameter code_verifier|Invalid code_verifier|code_verifier failed comparison'
  meaning: The provider wants PKCE, and the client sends none or another method.
  remedy:
  - do: Turn PKCE on in the client, or stop requiring it for this client at the provider.
  examples:
  - 'AuthenticationError: invalid_request: Missing parameter: code_challenge_method'

- name: not-in-allowed-group
  cause: identity-provider-config
  everyday: true
  patterns:
  - 'User (?<user>\S+) is not a member of any allowed (organizations|teams)|not in required orgs or teams|user in org but no teams|application not authorized to read org data|OAuth App access restrictions|organization SAML enforcement'
  meaning: >-
    The person[[ {user}]] is not seen in an allowed organization or team. GitHub hides an organization until its owner
    has approved the OAuth app.
  remedy:
  - do: >-
      Have an owner grant the OAuth app access to the organization, under Third-party access, and check the person's
      membership.
  - use: edit-providers
    why: Check the names in organizations or teams. A team is written as ORG/SLUG.
  examples:
  - 'AuthenticationError: User alice is not a member of any allowed organizations [acme] (user is a member of [])'

- name: dex-group-required
  cause: identity-provider-config
  everyday: true
  patterns:
  - 'not in any of the required groups|not a member of allowed groups'
  meaning: The connector admits only some groups, and the provider names none of them for this person.
  remedy:
  - do: Add the person to one of those groups, and check that the provider sends groups at all.
  - use: edit-dex
    why: Or correct or remove the connector's groups or allowedGroups.
  examples:
  - 'Failed to authenticate: openshift: user "alice" is not in any of the required groups'

- name: google-domain
  cause: identity-provider-config
  everyday: true
  patterns:
  - 'did not contain a hd claim|did not match hostedDomain|admin_policy_enforced|org_internal'
  meaning: The Google account is not in the provider's hostedDomain, or its admin blocks the application.
  remedy:
  - use: edit-providers
    why: Log in with an account of that Workspace domain, or correct hostedDomain.
  examples:
  - 'AuthenticationError: id_token hd claim (other.example) did not match hostedDomain (c.example)'

- name: issuer-mismatch
  cause: identity-provider-config
  patterns:
  - 'issuer did not match the issuer returned by provider, expected "(?<expected>[^"]+)" got "(?<actual>[^"]+)"|did not match the issuer URL|issued by a different provider|Invalid token issuer'
  meaning: The configured issuer[[ {expected}]] is not exactly the one that the provider gives[[, {actual}]].
  remedy:
  - use: edit-providers
    why: >-
      Set the issuer URL[[ to {actual}]] exactly, with its scheme, port and any trailing slash. Or correct the
      provider's own public URL. Entra ID needs the tenant's ID in place of common.
  examples:
  - 'failed to get provider: oidc: issuer did not match the issuer returned by provider, expected "https://a.example" got "https://a.example/"'

- name: discovery-fails
  cause: identity-provider-config
  patterns:
  - 'failed to decode metadata|invalid metadata|openid-configuration\W+unexpected response status|(failed to get provider|oidc discovery error|query metadata endpoint).*(40[0-9] |failed to decode|unsupported protocol)|Realm does not exist'
  unless: 'status 5\d\d'
  meaning: The issuer URL[[ of provider {provider}]] does not lead to an OpenID discovery document with https endpoints.
  remedy:
  - run: curl {issuer}/.well-known/openid-configuration
    why: This must give JSON, and not a web page. Behind a proxy, the provider must know its own public https URL.
  - use: edit-providers
    why: >-
      Set issuer to the value of issuer in that document, without /.well-known. In Keycloak it ends in /realms/NAME, and
      has /auth before that only up to version 16.
  examples:
  - 'failed to apply IDP sso config: failed to decode metadata: invalid character ''<'' looking for beginning of value'

- name: no-id-token
  cause: identity-provider-config
  patterns:
  - 'no id_token (returned|in token response)|id_token is missing in the token response|did not (contain an|have an) id_token|invalid JSON Web Token: expected 3 parts|failed to verify ID Token:|token response did not contain an access token'
  meaning: >-
    The provider returns no ID token that can be read. The client lacks the scope openid, the token is encrypted, or
    this grant gives none.
  remedy:
  - do: >-
      Allow the scope openid for the client, sign its ID tokens with RS256, and turn off their encryption. If only a
      password fails, log in through a browser.
  examples:
  - 'AuthenticationError: no id_token returned in osincli.ResponseData{}'

- name: id-claim-missing
  cause: identity-provider-config
  patterns:
  - 'could not retrieve id claim|did not contain a ''sub'' claim|did not match id_token ''sub'' claim|missing require claim ''sub''|Could not retrieve GitLab id|incompatible gitlab IDP'
  meaning: The provider's sub claim is missing, or differs between the ID token and UserInfo.
  remedy:
  - do: >-
      Have the provider send the same sub in both. In Keycloak, the client needs the client scope basic. A GitLab must
      be 11.1 or later.
  examples:
  - 'AuthenticationError: id_token did not contain a ''sub'' claim: map[]'

- name: userinfo-refused
  cause: identity-provider-config
  patterns:
  - 'non-200 response from (UserInfo|GitHub API call)|(github|microsoft|openshift): get (user|groups)|Error parsing userinfo|UserInfo.*invalid character'
  meaning: The provider issues a token, and then refuses to describe its owner.
  remedy:
  - do: >-
      Give the client the scopes openid, profile and email, or read:org at GitHub. UserInfo must answer with unsigned
      JSON, under the same host name as the issuer.
  examples:
  - 'AuthenticationError: non-200 response from UserInfo: 401, WWW-Authenticate=Bearer'

- name: token-endpoint-refuses
  cause: identity-provider-config
  patterns:
  - 'Invalid status code \((?<status>40[013])\)|(cannot fetch|not retrieve|failed to (get|exchange)) token ?: (?<code>40[13])|server response missing access_token|oauth2: cannot parse json'
  unless: 'invalid_grant|invalid_request'
  meaning: >-
    The provider's token endpoint refuses the request[[ with {status}]][[ with {code}]]. Either the client secret is
    wrong or ends in a newline, or a firewall or an IP allow-list before the provider rejects the cluster's address.
  remedy:
  - do: >-
      Look the request up in the provider's log. If it is not there, add the cluster's egress address to the allow-list
      of whatever stands before the provider.
  - use: set-client-secret
  examples:
  - 'errorpage.go:1] AuthenticationError: Invalid status code (401): 401 Unauthorized'

- name: code-refused
  cause: identity-provider-config
  severity: symptom
  everyday: true
  patterns:
  - 'invalid_grant|bad_verification_code|Code not valid|Invalid or expired code parameter|Requested resource does not exist|User session error|Invalid ''state'' parameter'
  # A line with "decision":"deny" is from Portcullis's audit log, so the refusal is its own and not a provider's.
  unless: 'Invalid user credentials|Account is not fully set up|User disabled|Account disabled|"decision":"deny"'
  meaning: >-
    The provider does not know the code or the session. Once, that is a reloaded page. If it always happens, its
    replicas share no storage, or clocks differ.
  remedy:
  - do: >-
      Log in again from the start. If it fails again, give the provider's replicas shared storage or sticky sessions,
      and check its clock.
  examples:
  - 'AuthenticationError: invalid_grant: Code not valid'

- name: provider-denies-access
  cause: identity-provider-config
  severity: symptom
  everyday: true
  patterns:
  - '(AuthenticationError|Failed to authenticate|authorization error).*(access_denied|interaction_required|login_required|consent_required|unsupported_response_type|temporarily_unavailable|server_error|invalid_request)'
  meaning: The provider itself refuses the login.
  remedy:
  - do: >-
      Read the description in the message, and the provider's log. Assign the person or their group to the application,
      and allow it the authorization code flow.
  examples:
  - 'AuthenticationError: access_denied: User is not assigned to the client application.'
