CREATE TABLE hotels (
  hotel_id INTEGER PRIMARY KEY,
  hotel_name VARCHAR NOT NULL,
  city VARCHAR NOT NULL,
  country VARCHAR NOT NULL,
  segment VARCHAR NOT NULL,
  room_count INTEGER NOT NULL,
  opened_on DATE NOT NULL,
  closed_on DATE
);
CREATE TABLE guests (
  guest_id INTEGER PRIMARY KEY,
  home_country VARCHAR NOT NULL,
  loyalty_tier VARCHAR NOT NULL,
  joined_on DATE NOT NULL,
  marketing_opt_in BOOLEAN NOT NULL,
  is_test BOOLEAN NOT NULL
);
CREATE TABLE bookings (
  booking_id INTEGER PRIMARY KEY,
  hotel_id INTEGER NOT NULL REFERENCES hotels (hotel_id),
  guest_id INTEGER NOT NULL REFERENCES guests (guest_id),
  status VARCHAR NOT NULL,
  channel VARCHAR NOT NULL,
  room_type VARCHAR NOT NULL,
  booked_on DATE NOT NULL,
  check_in DATE NOT NULL,
  nights INTEGER NOT NULL,
  rooms INTEGER NOT NULL,
  adults INTEGER NOT NULL,
  children INTEGER NOT NULL,
  room_charge DOUBLE NOT NULL,
  discount DOUBLE NOT NULL,
  tax DOUBLE NOT NULL
);
CREATE TABLE payments (
  payment_id INTEGER PRIMARY KEY,
  booking_id INTEGER NOT NULL REFERENCES bookings (booking_id),
  method VARCHAR NOT NULL,
  status VARCHAR NOT NULL,
  amount DOUBLE NOT NULL,
  fee DOUBLE NOT NULL,
  paid_on DATE NOT NULL
);
CREATE TABLE extras (
  extra_id INTEGER PRIMARY KEY,
  booking_id INTEGER NOT NULL REFERENCES bookings (booking_id),
  category VARCHAR NOT NULL,
  quantity INTEGER NOT NULL,
  unit_price DOUBLE NOT NULL,
  unit_cost DOUBLE NOT NULL,
  charged_on DATE NOT NULL
);
CREATE TABLE reviews (
  review_id INTEGER PRIMARY KEY,
  hotel_id INTEGER NOT NULL REFERENCES hotels (hotel_id),
  guest_id INTEGER NOT NULL REFERENCES guests (guest_id),
  source VARCHAR NOT NULL,
  score INTEGER NOT NULL,
  cleanliness INTEGER NOT NULL,
  moderation VARCHAR NOT NULL,
  verified INTEGER NOT NULL,
  posted_on DATE NOT NULL
);
CREATE TABLE work_orders (
  work_order_id INTEGER PRIMARY KEY,
  hotel_id INTEGER NOT NULL REFERENCES hotels (hotel_id),
  trade VARCHAR NOT NULL,
  priority VARCHAR NOT NULL,
  parts_cost DOUBLE NOT NULL,
  labour_hours DOUBLE NOT NULL,
  hourly_rate DOUBLE NOT NULL,
  raised_on DATE NOT NULL,
  finished_on DATE
);

INSERT INTO hotels VALUES
  (1, 'Harbour View', 'Lisbon', 'PT', 'upscale', 180, '2012-05-01', NULL),
  (2, 'Old Town Inn', 'Porto', 'PT', 'budget', 64, '2016-03-15', NULL),
  (3, 'Palm Bay', 'Malaga', 'ES', 'resort', 320, '2019-06-01', NULL),
  (4, 'Station Square', 'Madrid', 'ES', 'midscale', 140, '2008-09-10', '2024-10-31'),
  (5, 'Riverside', 'Lyon', 'FR', 'midscale', 110, '2021-04-20', NULL),
  (6, 'Garden Court', 'Madrid', 'ES', 'upscale', 210, '2022-02-01', NULL);
INSERT INTO guests VALUES
  (1, 'GB', 'gold', '2020-02-11', TRUE, FALSE),
  (2, 'DE', 'basic', '2023-07-04', FALSE, FALSE),
  (3, 'US', 'platinum', '2018-11-23', TRUE, FALSE),
  (4, 'ES', 'silver', '2024-01-19', TRUE, FALSE),
  (5, 'PT', 'gold', '2022-06-30', FALSE, TRUE),
  (6, 'FR', 'basic', '2024-08-08', TRUE, FALSE);
INSERT INTO bookings VALUES
  (1, 1, 1, 'checked_out', 'web', 'suite', '2024-02-01', '2024-03-10', 7, 1, 2, 0, 2100, 210, 113.4),
  (2, 3, 2, 'checked_out', 'ota', 'family', '2024-04-12', '2024-07-20', 10, 2, 3, 3, 3800, 150, 365),
  (3, 2, 3, 'cancelled', 'app', 'standard', '2024-05-03', '2024-06-01', 2, 1, 1, 0, 160, 0, 9.6),
  (4, 4, 4, 'checked_out', 'phone', 'standard', '2022-10-02', '2022-11-14', 3, 1, 2, 1, 345, 20, 32.5),
  (5, 5, 5, 'no_show', 'corporate', 'deluxe', '2024-09-01', '2024-09-18', 1, 3, 3, 0, 420, 42, 37.8),
  (6, 6, 3, 'in_house', 'app', 'deluxe', '2025-01-15', '2025-03-02', 5, 1, 2, 2, 1250, 100, 115),
  (7, 1, 1, 'confirmed', 'agent', 'standard', '2025-02-20', '2025-06-11', 8, 2, 4, 0, 2720, 0, 163.2),
  (8, 2, 4, 'checked_out', 'web', 'standard', '2023-08-05', '2023-08-25', 2, 1, 2, 0, 190, 15, 10.5);
INSERT INTO payments VALUES
  (1, 1, 'card', 'settled', 2003.4, 36.1, '2024-03-17'),
  (2, 2, 'transfer', 'settled', 4015, 4.5, '2024-07-30'),
  (3, 3, 'card', 'refunded', 169.6, 3.1, '2024-05-03'),
  (4, 4, 'cash', 'settled', 357.5, 0, '2022-11-17'),
  (5, 5, 'card', 'failed', 415.8, 0.3, '2024-09-18'),
  (6, 6, 'wallet', 'captured', 1265, 27.8, '2025-03-02'),
  (7, 7, 'card', 'pending', 500, 9, '2025-02-20'),
  (8, 8, 'card', 'settled', 185.5, 3.3, '2023-08-27');
INSERT INTO extras VALUES
  (1, 1, 'spa', 2, 95, 40, '2024-03-12'),
  (2, 2, 'restaurant', 6, 38, 17.5, '2024-07-22'),
  (3, 2, 'parking', 10, 15, 3, '2024-07-30'),
  (4, 4, 'minibar', 3, 6.5, 2, '2022-11-15'),
  (5, 6, 'laundry', 4, 9, 4.5, '2025-03-04'),
  (6, 8, 'minibar', 2, 7, 2.2, '2023-08-26');
INSERT INTO reviews VALUES
  (1, 1, 1, 'survey', 10, 9, 'published', 1, '2024-03-19'),
  (2, 3, 2, 'ota', 8, 9, 'published', 1, '2024-08-02'),
  (3, 2, 6, 'website', 3, 4, 'published', 0, '2024-09-10'),
  (4, 4, 4, 'survey', 6, 7, 'published', 1, '2022-11-20'),
  (5, 5, 5, 'website', 1, 1, 'rejected', 0, '2024-09-20'),
  (6, 6, 3, 'survey', 9, 10, 'pending', 1, '2025-03-05'),
  (7, 2, 4, 'website', 9, 8, 'published', 1, '2023-08-30');
INSERT INTO work_orders VALUES
  (1, 1, 'plumbing', 'urgent', 240, 3.5, 55, '2024-02-06', '2024-02-07'),
  (2, 3, 'hvac', 'normal', 1350, 9, 70, '2024-06-18', '2024-06-25'),
  (3, 4, 'electrical', 'low', 35, 1, 60, '2023-12-01', '2023-12-12'),
  (4, 5, 'carpentry', 'normal', 180, 6, 45, '2025-01-22', NULL),
  (5, 6, 'hvac', 'urgent', 620, 4, 75, '2025-02-27', NULL);
