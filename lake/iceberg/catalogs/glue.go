package catalogs

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// Glue's names for its errors.
const (
	glueNotFound     = "EntityNotFoundException"
	glueExists       = "AlreadyExistsException"
	glueConflict     = "ConcurrentModificationException"
	glueAccessDenied = "AccessDeniedException"
)

// GlueConfig says how to reach an AWS Glue Data Catalog.
type GlueConfig struct {
	// Endpoint defaults to the region's, and ID to the account's own catalog.
	Endpoint, ID string
	TLS          auth.TLSLoader
	Identity     Identity
}

// Glue implements iceberg.Pointers.
type Glue struct {
	client *glueClient
	// catalogID is nil for the account's own catalog.
	catalogID *string
	names     caseFolder
}

// NewGlue makes no request.
func NewGlue(c GlueConfig) *Glue {
	return &Glue{client: newGlueClient(c), catalogID: nilIfEmpty(c.ID)}
}

// Current implements iceberg.Pointers.
func (g *Glue) Current(ctx context.Context, name lake.Name) (string, error) {
	name, err := g.names.fold(name)
	if err != nil {
		return "", err
	}
	stored, err := g.getTable(ctx, name)
	if err != nil || stored == nil {
		return "", err
	}
	return metadataLocation(stored.Parameters)
}

// getTable returns nil for a table that does not exist.
func (g *Glue) getTable(ctx context.Context, name lake.Name) (*types.Table, error) {
	input := &glue.GetTableInput{CatalogId: g.catalogID, DatabaseName: &name.Database, Name: &name.Table}
	output, err := retry.Get(ctx, readPolicy, func() (*glue.GetTableOutput, error) {
		return callGlue(ctx, g.client, (*glue.Client).GetTable, input)
	})
	switch {
	case kindOf(err) == glueNotFound:
		return nil, nil
	case err != nil:
		return nil, err
	case output.Table == nil:
		return nil, errors.New("the Glue catalog's answer has no table; check its endpoint")
	}
	return output.Table, nil
}

// Swap implements iceberg.Pointers.
func (g *Glue) Swap(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error {
	name, err := g.names.fold(name)
	if err != nil {
		return err
	}
	if from == "" {
		err = g.create(ctx, name, to, metadata)
	} else {
		err = g.update(ctx, name, from, to, metadata)
	}
	kind := kindOf(err)
	wasDropped := kind == glueNotFound && from != ""
	if kind == glueExists || kind == glueConflict || wasDropped {
		return iceberg.ErrTaken
	}
	return err
}

// create also creates the table's database, if that is missing.
func (g *Glue) create(ctx context.Context, name lake.Name, location string, metadata table.Metadata) error {
	input := &glue.CreateTableInput{
		CatalogId:    g.catalogID,
		DatabaseName: &name.Database,
		TableInput: &types.TableInput{
			Name:              &name.Table,
			TableType:         aws.String(externalTable),
			Parameters:        newTableParameters(location),
			StorageDescriptor: glueStorage(nil, metadata),
		},
	}
	_, err := callGlue(ctx, g.client, (*glue.Client).CreateTable, input)
	if kindOf(err) != glueNotFound {
		return err
	}
	database := &glue.CreateDatabaseInput{
		CatalogId: g.catalogID, DatabaseInput: &types.DatabaseInput{Name: &name.Database},
	}
	_, err = callGlue(ctx, g.client, (*glue.Client).CreateDatabase, database)
	if err != nil && kindOf(err) != glueExists {
		return err
	}
	_, err = callGlue(ctx, g.client, (*glue.Client).CreateTable, input)
	return err
}

// update checks that the table points to from, and makes its change conditional on the VersionId that it saw then.
func (g *Glue) update(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error {
	stored, err := g.getTable(ctx, name)
	switch {
	case err != nil:
		return err
	case stored == nil || stored.Parameters[locationParameter] != from:
		return iceberg.ErrTaken
	case aws.ToString(stored.VersionId) == "":
		return errors.New("the Glue catalog gives the table no VersionId, " +
			"without which two writers could lose each other's commits")
	}
	_, err = callGlue(ctx, g.client, (*glue.Client).UpdateTable, &glue.UpdateTableInput{
		CatalogId:    g.catalogID,
		DatabaseName: &name.Database,
		VersionId:    stored.VersionId,
		// Archived versions would fill the account's quota.
		SkipArchive: aws.Bool(true),
		// An update replaces the whole table, so what others have written is sent back.
		TableInput: &types.TableInput{
			Name:              stored.Name,
			Description:       stored.Description,
			Owner:             stored.Owner,
			Retention:         stored.Retention,
			TableType:         stored.TableType,
			Parameters:        withLocation(stored.Parameters, to),
			StorageDescriptor: glueStorage(stored.StorageDescriptor, metadata),
		},
	})
	return err
}

// glueStorage returns a copy of old, which may be nil, with the table's location and columns. Column comments stay.
func glueStorage(old *types.StorageDescriptor, metadata table.Metadata) *types.StorageDescriptor {
	var storage types.StorageDescriptor
	if old != nil {
		storage = *old
	}
	comments := map[string]*string{}
	for _, column := range storage.Columns {
		comments[strings.ToLower(aws.ToString(column.Name))] = column.Comment
	}
	storage.Location = aws.String(metadata.Location())
	storage.Columns = nil
	for _, field := range metadata.CurrentSchema().Fields() {
		storage.Columns = append(storage.Columns, types.Column{
			Name:    aws.String(field.Name),
			Type:    aws.String(hiveType(field.Type)),
			Comment: comments[strings.ToLower(field.Name)],
			Parameters: map[string]string{
				"iceberg.field.id":       strconv.Itoa(field.ID),
				"iceberg.field.optional": strconv.FormatBool(!field.Required),
				"iceberg.field.current":  "true",
			},
		})
	}
	return &storage
}

// Names implements iceberg.Directory. It leaves out databases that it may not read.
func (g *Glue) Names(ctx context.Context) ([]lake.Name, error) {
	databases, err := g.listDatabases(ctx)
	if err != nil {
		return nil, err
	}
	var names []lake.Name
	for _, database := range databases {
		tables, err := g.listTables(ctx, database.Name)
		if kind := kindOf(err); err != nil && kind != glueNotFound && kind != glueAccessDenied {
			return nil, err
		}
		for _, t := range tables {
			if isIceberg(t.Parameters) {
				names = appendName(names, aws.ToString(database.Name), aws.ToString(t.Name))
			}
		}
	}
	return names, nil
}

func (g *Glue) listDatabases(ctx context.Context) ([]types.Database, error) {
	return collectPages(func(token string) ([]types.Database, string, error) {
		input := &glue.GetDatabasesInput{CatalogId: g.catalogID, NextToken: nilIfEmpty(token)}
		page, err := retry.Get(ctx, readPolicy, func() (*glue.GetDatabasesOutput, error) {
			return callGlue(ctx, g.client, (*glue.Client).GetDatabases, input)
		})
		if err != nil {
			return nil, "", err
		}
		return page.DatabaseList, aws.ToString(page.NextToken), nil
	})
}

func (g *Glue) listTables(ctx context.Context, database *string) ([]types.Table, error) {
	return collectPages(func(token string) ([]types.Table, string, error) {
		input := &glue.GetTablesInput{CatalogId: g.catalogID, DatabaseName: database, NextToken: nilIfEmpty(token)}
		page, err := retry.Get(ctx, readPolicy, func() (*glue.GetTablesOutput, error) {
			return callGlue(ctx, g.client, (*glue.Client).GetTables, input)
		})
		if err != nil {
			return nil, "", err
		}
		return page.TableList, aws.ToString(page.NextToken), nil
	})
}

// Forget implements iceberg.Directory.
func (g *Glue) Forget(ctx context.Context, name lake.Name) error {
	name, err := g.names.fold(name)
	if err != nil {
		return err
	}
	input := &glue.DeleteTableInput{CatalogId: g.catalogID, DatabaseName: &name.Database, Name: &name.Table}
	_, err = callGlue(ctx, g.client, (*glue.Client).DeleteTable, input)
	if kindOf(err) == glueNotFound {
		return nil
	}
	return err
}

func nilIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
