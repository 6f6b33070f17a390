package retryriver

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/riverqueue/river/rivertype"
)

// keyOf returns a job's key. This is a stored format: receivers remember keys, so a
// change would repeat the jobs that are under way. CONTRIBUTING.md describes it.
func keyOf(job *rivertype.JobRow) string {
	var text bytes.Buffer
	fmt.Fprintf(&text, "retryriver 1\n%d\n%d\n%s\n", job.ID, job.CreatedAt.UnixMicro(), job.Kind)
	_ = json.Compact(&text, job.EncodedArgs) // River has decoded them, so they are valid
	sum := sha256.Sum256(text.Bytes())
	sum[6] = sum[6]&0x0f | 0x80 // version 8, of RFC 9562
	sum[8] = sum[8]&0x3f | 0x80
	digits := hex.EncodeToString(sum[:16])
	return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
}
