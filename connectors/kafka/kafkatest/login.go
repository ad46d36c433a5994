package kafkatest

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// JudgeLogins has judge accept or refuse each login, for a SASL mechanism that takes one message. The broker reports
// life to clients as their sessions' lifetime. It also serves clients that do not log in.
func (b *Broker) JudgeLogins(mechanism string, life time.Duration, judge func(message []byte) error) {
	b.Cluster.ControlKey(int16(kmsg.SASLHandshake), func(r kmsg.Request) (kmsg.Response, error, bool) {
		b.Cluster.KeepControl()
		response := r.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if r.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	b.Cluster.ControlKey(int16(kmsg.SASLAuthenticate), func(r kmsg.Request) (kmsg.Response, error, bool) {
		b.Cluster.KeepControl()
		response := r.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.SessionLifetimeMillis = life.Milliseconds()
		if err := judge(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); err != nil {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			response.ErrorMessage = new(err.Error())
		}
		return response, nil, true
	})
}
