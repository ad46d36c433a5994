package batch

import (
	"errors"
	"strings"

	"lakefeed/batch/script"
	"lakefeed/configs"
)

// readCatalog takes the keys of a pipeline's lake.catalog.
func readCatalog(p script.Value) *configs.Catalog {
	if p.Blank() {
		return nil
	}
	catalog, err := configs.ParseCatalog(p.JSON())
	if fault, ok := errors.AsType[*configs.Error](err); ok {
		if key, below := strings.CutPrefix(fault.Path, "catalog."); below {
			fault.Cause = key + ": " + fault.Cause
		}
		p.Fail("%s", fault.Cause)
	}
	return catalog
}

// lake is what a format needs besides its store.
func (t *tableWriter) lake() configs.Lake {
	return configs.Lake{Warehouse: t.warehouse.Address(), Store: t.warehouse.Store, Catalog: t.catalog, Hudi: t.hudi}
}
