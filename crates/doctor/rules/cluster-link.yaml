# A member's link to its hub, in the words of the member's replicas.

- name: hub-cannot-be-asked
  cause: cluster-link
  severity: partial
  patterns:
  - 'the hub cannot be asked'
  meaning: A replica's request to its hub[[ at {host}]] has failed.
  remedy:
  - run: portcullis doctor --context HUB
    why: If login is down at the hub, fix that first.
  - do: Otherwise let the replicas here reach the hub's issuer. They try again by themselves.
  examples:
  - 'the hub cannot be asked hub="https://oauth.hub.example" error="error sending request: Connection refused (os error 111)"'
