CREATE TABLE customers (
  id bigint PRIMARY KEY,
  name text NOT NULL
);
CREATE TABLE orders (
  id bigint PRIMARY KEY,
  customer_id bigint NOT NULL REFERENCES customers,
  status text NOT NULL DEFAULT 'new',
  total numeric(10, 2) NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO customers VALUES (1, 'First customer'), (2, 'Second customer');
INSERT INTO orders (id, customer_id, total) VALUES (1, 1, 19.90), (2, 1, 5.00), (3, 2, 120.50);
