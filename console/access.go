package console

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// TokenVariable is the environment variable that messages suggest for the token.
const TokenVariable = "LAKEFEED_TOKEN"

// tokenPattern matches a token that fits in a header unchanged, and is too long to guess.
var tokenPattern = regexp.MustCompile(`^[!-~]{16,512}$`)

// SetupError is a mistake in Options.
type SetupError struct{ error }

func setupErrorf(format string, args ...any) error { return &SetupError{fmt.Errorf(format, args...)} }

// resolve checks that the options are safe to serve, and returns the address to bind.
// It also adds localhost and the address's own name to o.Hosts.
func (o *Options) resolve() (*net.TCPAddr, error) {
	host, port, err := splitAddress(o.Address)
	var address *net.TCPAddr
	if err == nil {
		address, err = net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	}
	const remedy = "set " + TokenVariable + " or --token-file, to the output of `openssl rand -hex 16` for example"
	switch {
	case err != nil || port == "":
		return nil, setupErrorf("--listen takes a port or host:port, as in 8080 or 0.0.0.0:8080, not %q", o.Address)
	case o.Token != "" && !tokenPattern.MatchString(o.Token):
		return nil, setupErrorf("the token needs 16 to 512 ASCII characters and no spaces; %s", remedy)
	case o.Token == "" && !address.IP.IsLoopback():
		return nil, setupErrorf("%s is not on loopback, so it needs a token; %s", o.Address, remedy)
	case o.Token == "" && o.Jobs != nil:
		return nil, setupErrorf("--allow-jobs needs a token; %s", remedy)
	}
	for _, name := range o.Hosts {
		if name == "" || strings.ContainsAny(name, ":/*") {
			return nil, setupErrorf(
				"--allow-host takes a whole name without a port, as in lakefeed.example.com, not %q", name)
		}
	}
	o.Hosts = append([]string{"localhost", cmp.Or(host, "localhost")}, o.Hosts...)
	return address, nil
}

// splitAddress is net.SplitHostPort that also takes a bare port.
func splitAddress(address string) (host, port string, err error) {
	if !strings.Contains(address, ":") {
		return "", address, nil
	}
	return net.SplitHostPort(address)
}

// isAllowedHost stops DNS rebinding, in which another site points its own name at this server.
func (s *Server) isAllowedHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || !s.address.IP.IsLoopback()
	}
	return slices.ContainsFunc(s.options.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

// requireSameOrigin refuses requests that another web site makes a browser send.
func (s *Server) requireSameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkOrigin(r); err != nil {
			reply(w, nil, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) checkOrigin(r *http.Request) error {
	// A scraper uses whichever name it has discovered. That is safe with a token, which a rebinding page lacks.
	isScrapeWithToken := r.URL.Path == "/metrics" && s.options.Token != ""
	if !s.isAllowedHost(r.Host) && !isScrapeWithToken {
		return statusErrorf(http.StatusForbidden,
			"the console does not answer to this host name; allow it with --allow-host")
	}
	// The origin is https if a proxy in front has added TLS.
	origin := r.Header.Get("Origin")
	isOwnOrigin := strings.EqualFold(origin, "http://"+r.Host) || strings.EqualFold(origin, "https://"+r.Host)
	if origin != "" && !isOwnOrigin {
		return statusErrorf(http.StatusForbidden, "the request comes from another origin")
	}
	// Another site may link to the console's front page, and to nothing else.
	if r.URL.Path != "/" && strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site") {
		return statusErrorf(http.StatusForbidden, "the request comes from another site")
	}
	return nil
}

// requireToken takes the token only from a header, which no browser sends by itself.
func (s *Server) requireToken(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(s.token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(token))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			const message = "the token is missing or wrong; send it as Authorization: Bearer TOKEN"
			reply(w, nil, statusErrorf(http.StatusUnauthorized, message))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// requireJobs refuses the job editor's routes unless Options.Jobs is set.
func (s *Server) requireJobs(next http.Handler) http.Handler {
	if s.options.Jobs != nil {
		return next
	}
	return api(func(*http.Request) (any, error) {
		return nil, statusErrorf(http.StatusForbidden,
			"the console is read-only; start lakefeed with --allow-jobs and a token")
	})
}

// contentSecurityPolicy has the browser run only the console's own files. With Trusted Types it also refuses to
// take any text as markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
