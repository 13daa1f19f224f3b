# The spec of Portcullis/cluster. docs/operating.md lists its fields.
spec:
  attachment: impersonate # or webhook
  deployment:
    image: "" # required
