package retryriver

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/riverqueue/river/rivertype"
)

// keyOf returns a job's key. This is a stored format: receivers remember keys, so a
// change would repeat the jobs that are under way. CONTRIBUTING.md describes it.
func keyOf(job *rivertype.JobRow) string {
	text := fmt.Appendf(nil, "retryriver 1\n%d\n%d\n%s\n", job.ID, job.CreatedAt.UnixMicro(), job.Kind)
	sum := sha256.Sum256(append(text, canonical(job.EncodedArgs)...))
	sum[6] = sum[6]&0x0f | 0x80 // version 8, of RFC 9562
	sum[8] = sum[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// canonical returns JSON without the spaces, the order of keys and the escapes that
// a database chooses.
func canonical(args []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(args))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return args
	}
	text, _ := json.Marshal(value) // which has just been decoded
	return text
}
