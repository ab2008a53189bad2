repo:
  namespace: lagline
  api: v2.0
