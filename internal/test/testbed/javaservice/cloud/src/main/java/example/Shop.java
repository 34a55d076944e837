package example;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * Serves three routes. It stands for a service that starts slowly: it waits for a line on standard
 * input after Sentinel has opened its command port, and before Spring loads the data sources.
 */
@EnableAutoConfiguration
@RestController
public class Shop implements SmartInitializingSingleton {
    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
    }

    @Override
    public void afterSingletonsInstantiated() {
        try {
            System.in.read();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @RequestMapping({"/orders", "/orders/{id}", "/re/{v:a|b}"})
    public String serve() {
        return "ok";
    }
}
