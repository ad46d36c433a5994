package console

import (
	"context"
	"testing"

	"lakefeed/batch"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/internal/daemon"
)

func openOnly(allowed configs.Datasource) func(context.Context, configs.Datasource) (store.Store, error) {
	s := &Server{options: Options{
		Jobs: &batch.Options{OpenStore: func(context.Context, configs.Datasource) (store.Store, error) {
			return storetest.NewMemory(), nil
		}},
		Report: func() daemon.Report { return daemon.Report{Datasources: map[string]configs.Datasource{"a": allowed}} },
	}}
	return s.jobOptions().OpenStore
}

func TestJobsOpenOnlyConfiguredBuckets(t *testing.T) {
	bucket := func(name, root, region string) configs.Datasource {
		return configs.Datasource{Type: "s3", Bucket: name, Root: root, Store: configs.Store{Region: region}}
	}
	open := openOnly(bucket("data", "in", ""))
	for _, outside := range []configs.Datasource{
		bucket("data", "", ""), bucket("data", "inner", ""), bucket("data", "in/../out", ""),
		bucket("other", "in", ""), bucket("data", "in", "elsewhere"), {Type: "local", Root: "in"},
	} {
		if _, err := open(t.Context(), outside); err == nil {
			t.Errorf("%+v was opened", outside)
		}
	}
	inside, err := open(t.Context(), bucket("data", "in/lake", ""))
	if err != nil {
		t.Fatal(err)
	}
	for key, allowed := range map[string]bool{"a/..b": true, "../a": false, "a/../../b": false, `a\..\..\b`: false} {
		if err := inside.Put(t.Context(), key, nil); (err == nil) != allowed {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
