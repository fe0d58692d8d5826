version: v2
lint:
  use: [STANDARD]
  except:
    # Enum values are nested and plain, so that gRPC and REST show the same names.
    - ENUM_VALUE_PREFIX
    # An RPC that reads or writes one resource takes and returns that resource.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use: [FILE]
