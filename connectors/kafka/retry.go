package kafka

import (
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/internal/retry"
)

var (
	// retryForever is for the fetch and group loops, which wait out any outage.
	retryForever = retryFor(0)
	// retryQuery covers a stale connection or a leader election. The caller deals with longer outages.
	retryQuery = retryFor(3 * time.Second)
	// retryCoordinator allows for a new cluster, which creates its offsets topic when the first group appears.
	retryCoordinator = retryFor(10 * time.Second)
	// retryStaleConnection is for requests that nobody should wait for. It repeats one only if the broker had
	// closed the pooled connection.
	retryStaleConnection = retry.Policy{MaxAttempts: 2, Retryable: hungUp}
)

func retryFor(maxElapsed time.Duration) retry.Policy {
	return retry.Policy{FirstWait: 30 * time.Millisecond, MaxWait: 2 * time.Second, MaxElapsed: maxElapsed}
}

const (
	// quietFailures is how many failures in a row are not logged, since an ordinary leader move causes as many.
	quietFailures     = 2
	outageLogInterval = 30 * time.Second
)

// outageLog warns of a lasting failure at most once in outageLogInterval, however often it is retried.
type outageLog struct {
	log *zap.Logger

	mu          sync.Mutex
	lastWarning time.Time
}

func (o *outageLog) warn(message string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.lastWarning) >= outageLogInterval {
		o.lastWarning = time.Now()
		o.log.Warn(message, zap.Error(err))
	}
}
