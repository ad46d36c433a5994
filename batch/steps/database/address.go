package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/datasource"
	"lakefeed/configs"
	"lakefeed/connectors/database"
)

// address is one way to reach a database.
type address struct {
	database.Config
	// tls is nil for no TLS. connect loads its files into Config.TLS, because loading a job does no I/O.
	tls *configs.TLS
}

// connection is an entry of a step's "connection".
type connection struct {
	entry script.Value
	step  script.Step
}

// get returns a parameter of the entry, or the step's if the entry leaves it out.
func (c connection) get(name string) script.Value {
	own := c.entry.Get(name)
	if shared := c.step.Parameter.Get(name); own.Blank() && !shared.Blank() {
		return shared
	}
	return own
}

// readAddresses returns the address of a datasource, or one for each jdbcUrl.
func (c connection) readAddresses(setup *flow.Setup) []address {
	name := c.get("datasource")
	urls := c.get("jdbcUrl")
	username := c.get("username")
	password := c.get("password")
	if name.Blank() && !urls.Blank() {
		var addresses []address
		for _, item := range urls.Items() {
			addresses = append(addresses, c.readJDBC(setup, item, username, password))
		}
		return addresses
	}
	for _, v := range []script.Value{urls, username, password} {
		if !v.Blank() && !name.Blank() {
			v.Fail("the datasource has the address and the login: give either it, or jdbcUrl, username and password")
		}
	}
	return []address{c.readDatasource(setup, name)}
}

func (c connection) readDatasource(setup *flow.Setup, name script.Value) address {
	d := datasource.Named(setup, name, c.step.Type)
	a := address{tls: d.TLS, Config: database.Config{
		Kind:     c.step.Type,
		Host:     d.Host,
		Port:     d.Port,
		Database: d.Database,
		Username: d.Username,
		Password: string(d.Password),
		Now:      setup.Scheduled,
	}}
	// A datasource that says nothing about TLS uses it if the server has it.
	if d.TLS == nil && !d.NoTLS {
		a.tls = &configs.TLS{InsecureSkipVerify: true}
		a.OptionalTLS = true
		a.VerifyIfPublic = true
	}
	return a
}

// readJDBC reads one jdbcUrl. The parameters username and password take precedence over those in the URL.
func (c connection) readJDBC(setup *flow.Setup, jdbcURL, username, password script.Value) address {
	parsed, err := database.ParseJDBC(c.step.Type, jdbcURL.Text())
	if err != nil {
		jdbcURL.Fail("%v", err)
	} else if parsed.Username == "" {
		username.Required("the database's user")
	}
	if parsed.Ignored {
		setup.ScriptNotes.Addf("the options in the jdbcUrl of %s have no effect, "+
			"other than those for the login, the schema and TLS", parsed.Config)
	}
	a := address{Config: parsed.Config}
	a.Username = cmp.Or(username.Text(), a.Username)
	a.Password = cmp.Or(password.Text(), a.Password)
	a.Now = setup.Scheduled
	if parsed.TLS != nil {
		a.tls = &configs.TLS{
			CAFile:             parsed.CAFile,
			CertFile:           parsed.CertFile,
			KeyFile:            parsed.KeyFile,
			InsecureSkipVerify: parsed.TLS.InsecureSkipVerify,
		}
	}
	return a
}

// connect returns a connection to the first address that answers.
func (in input) connect(ctx context.Context) (*database.Conn, error) {
	var failures []error
	for _, a := range in.addresses {
		var err error
		a.TLS, err = a.tls.Load()
		if err != nil {
			return nil, fmt.Errorf("TLS for %s: %w", a.Config, err)
		}
		conn, err := database.Connect(ctx, a.Config)
		if err == nil {
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}
