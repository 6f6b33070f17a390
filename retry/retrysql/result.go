package retrysql

import (
	"encoding/json"
	"fmt"

	"github.com/retrykit/retrykit/internal/jsoncheck"
)

const maxResultBytes = 4 << 20

// encodeResult returns what is stored of v, and what a replay makes of that. It returns an
// error if that is not v.
func encodeResult[T any](v T) (stored []byte, decoded T, err error) {
	stored, err = json.Marshal(&v) // a pointer, so that a MarshalJSON on either receiver is used
	if err != nil {
		return nil, decoded, err
	}
	if len(stored) > maxResultBytes {
		return nil, decoded, fmt.Errorf("its JSON has %d bytes, and the limit is 4 MiB", len(stored))
	}
	if filled := jsoncheck.WithNulls[T](stored); len(filled) <= maxResultBytes {
		stored = filled
	}
	decoded, err = jsoncheck.Decode[T](stored)
	if err != nil {
		return nil, decoded, fmt.Errorf("%w (return concrete types, or give this one MarshalJSON and UnmarshalJSON)", err)
	}
	return stored, decoded, jsoncheck.Loss(&v, &decoded)
}
