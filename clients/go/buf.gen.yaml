version: v2
managed:
  enabled: true
  override:
    - file_option: go_package
      path: picnic
      value: picnicd/clients/go/picnicv1
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=picnicd/clients/go
  - local: protoc-gen-go-grpc
    out: .
    opt: module=picnicd/clients/go
