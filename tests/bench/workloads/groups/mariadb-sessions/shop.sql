CREATE DATABASE shop;
USE shop;
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), city VARCHAR(40));
CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(60), price INT, description TEXT);
CREATE TABLE orders (id INT PRIMARY KEY, customer INT, product INT, quantity INT, KEY (customer));
INSERT INTO customers SELECT seq, LEFT(MD5(seq), 8 + seq % 20), CONCAT('city ', seq % 90) FROM seq_1_to_2000;
INSERT INTO products SELECT seq, SHA1(seq), 1 + CRC32(seq) % 500, REPEAT(MD5(seq), 1 + seq % 30) FROM seq_1_to_2000;
INSERT INTO orders SELECT seq, 1 + CRC32(seq) % 2000, 1 + CRC32(-seq) % 2000, 1 + seq % 7 FROM seq_1_to_20000;
