package retrysql

import (
	"encoding/json"
	"fmt"

	"github.com/retrykit/retrykit/internal/jsoncheck"
)

const maxResultBytes = 4 << 20

// encodeResult returns v's JSON and what that decodes to, unless that is not v.
func encodeResult[T any](v T) (stored []byte, decoded T, err error) {
	stored, err = json.Marshal(&v) // a pointer, so that a MarshalJSON on either receiver is used
	if err != nil {
		return nil, decoded, err
	}
	if len(stored) > maxResultBytes {
		return nil, decoded, fmt.Errorf("its JSON has %d bytes, and the limit is 4 MiB", len(stored))
	}
	if err := json.Unmarshal(stored, &decoded); err != nil {
		return nil, decoded, fmt.Errorf("%w (return concrete types, or give this one MarshalJSON and UnmarshalJSON)", err)
	}
	return stored, decoded, jsoncheck.Loss(&v, &decoded)
}

// decodeResult refuses a result that may have been stored before a field was renamed.
func decodeResult[T any](stored []byte) (v T, _ error) {
	if err := json.Unmarshal(stored, &v); err != nil {
		return v, err
	}
	return v, jsoncheck.Rename[T](stored)
}
