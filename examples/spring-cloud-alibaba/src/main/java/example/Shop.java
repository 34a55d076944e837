package example;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** Serves three routes. The Sentinel starter makes each route's pattern a resource. */
@SpringBootApplication
@RestController
public class Shop {
    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
    }

    @RequestMapping({"/orders", "/orders/{id}", "/re/{v:a|b}"})
    public String serve() {
        return "ok";
    }
}
