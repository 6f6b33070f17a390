package retry

import "time"

// An instant is a reading of the monotonic clock alone, which takes half as long as time.Now.
type instant time.Duration

var epoch = time.Now()

func now() instant { return instant(time.Since(epoch)) }

func (i instant) elapsed() time.Duration { return time.Duration(now() - i) }
