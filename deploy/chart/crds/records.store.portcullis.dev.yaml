apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/managed-by: portcullis
  name: records.store.portcullis.dev
spec:
  group: store.portcullis.dev
  names:
    kind: Record
    plural: records
    shortNames: []
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .holds
      name: Holds
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Private storage of Portcullis. Use the user.openshift.io and oauth.openshift.io
          resources instead.
        properties:
          clientUID:
            description: The UID of the OAuthClient that the object is bound to.
            type: string
          data:
            description: >-
              The object as JSON text, which costs kube-apiserver far less memory than nested
              fields.
            type: string
          format:
            description: The version of this layout.
            format: int32
            minimum: 0
            type: integer
          holds:
            description: The kind of the stored object.
            type: string
          tombstone:
            description: |-
              The object is deleted. The record remains so that the authorization code that it was issued for cannot be used
              again.
            type: boolean
        required:
        - format
        - holds
        - data
        type: object
        x-kubernetes-map-type: atomic
    served: true
    storage: true
    subresources: {}
